SESSION = """
from IPython.core.interactiveshell import InteractiveShell

LISTED = '''class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = [torch.nn.Linear(2, 2)]
    def forward(self, x):
        return self.layers[0](x)
Net().to(device)(torch.ones(2, device=device))'''
shell = InteractiveShell.instance(colors="nocolor")
for cell in [
    "%load_ext devfix",
    "import torch\\ndevice = 'cuda'\\nmodel = torch.nn.Linear(2, 2).to(device)",
    "try:\\n    model(torch.ones(2))\\nexcept RuntimeError:\\n    print('caught')",
    "1 / 0",
    "\\n%%time\\nx = torch.randn(2)\\nmodel(x)",
    "torch.ones(2).to(model.device)",
    LISTED,
    "%devfix --unsafe\\n" + LISTED,
    "%reload_ext devfix",
    "%unload_ext devfix",
    "model(torch.zeros(2))",
]:
    print("=====")
    shell.run_cell(cell, store_history=True)
"""


def test_a_failing_cell_is_explained_and_shown_fixed(project, tmp_path):
    project.write("session.py", SESSION)
    result = project.python("session.py", env={"IPYTHONDIR": str(tmp_path), "CUDA_VISIBLE_DEVICES": ""})
    cells = result.stdout.split("=====\n")
    _, loaded, _, caught, unrelated, failed, no_device, safe, unsafe, reloaded, _, unloaded = cells
    assert "ModuleList" in safe and "with the fix" not in safe
    assert "ModuleList" in unsafe.partition("with the fix")[2]
    assert "virtual GPUs" in loaded
    assert "virtual GPUs" in reloaded
    assert caught == "caught\n"
    assert "error[" not in unrelated
    assert "error[" in failed
    assert failed.endswith(
        "Cell 5 with the fix (not verified: nothing was rerun):\n"
        "%%time\nx = torch.randn(2, device=device)\nmodel(x)\n"
    )
    assert no_device.endswith("torch.ones(2).to(next(model.parameters()).device)\n")
    assert "RuntimeError" in unloaded
    assert "error[" not in unloaded
