# The program needs the project's own packages, so the hook uses the devfix installed beside them.
- id: devfix
  name: devfix
  description: Run a program on virtual GPUs and show its device bugs. Name the program in `args`.
  entry: devfix fix
  language: system
  types_or: [python, jupyter]
  pass_filenames: false
  require_serial: true
