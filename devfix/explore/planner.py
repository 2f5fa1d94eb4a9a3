"""Chooses the settings to run with, by the code that they would reach. The choice depends on no clock."""

import ast
import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from devfix.analysis.parsing import parse_source
from devfix.explore.branches import Branch, branches_in
from devfix.explore.command import Command, CommandLine
from devfix.explore.direct_reads import direct_settings
from devfix.explore.flow import Definition, Flow
from devfix.explore.gain import Gains, Piece
from devfix.explore.values import NAMES_A_DEVICE, asks_for_cpu, is_for_a_gpu, values_for
from devfix.launch.program import Program
from devfix.source.text import Source
from devfix.trace.model import Trace
from devfix.trace.records import Machine, Parsed, Setting, Value

MOST_RUNS = 8
_ROUND = 4
"""What a round reaches decides the next, which can then go into a branch inside a branch."""
_MOST_TOGETHER = 8
_MOST_GUESSES = 100
_MOST_TRIES = 2
"""At code that a run was chosen for and did not reach."""

Changes = tuple[tuple[str, Value], ...]
"""Names and values. A subcommand comes before its options."""


@dataclass(eq=False)
class _Move:
    changes: Changes
    pieces: set[Piece] = field(default_factory=set)
    runs_alone: bool = False
    gain: int = 0
    """What it adds to those that were chosen before it."""


def parsed_settings(program: Program, trace: Trace) -> list[Setting]:
    """click describes a subcommand again, with its values, once it gets there."""
    own = (each for each in trace.all(Parsed) if each.arguments == program.own_arguments)
    return list({(one.under, one.name, one.flags): one for each in own for one in each.settings}.values())


class Planner:
    def __init__(
        self, program: Program, first: Trace, sources: Mapping[str, Source], checkpoints: Sequence[str]
    ) -> None:
        self._checkpoints = checkpoints
        self._trees = {
            path: tree for path in sorted(sources) if (tree := parse_source(path, sources[path].text))
        }
        self._settings = [
            *parsed_settings(program, first),
            *direct_settings(self._trees.values(), program.own_arguments),
        ]
        self.has_settings = bool(self._settings)
        self._has_gpus = any(each.gpus for each in first.all(Machine))
        self._line = CommandLine(program, self._settings)
        self._on_cpu = {
            each.name
            for each in self._line.active
            if not first.touched_gpu and asks_for_cpu(each.name, each.value)
        }
        """The settings that kept the first run off the GPU."""
        self._flow = Flow(self._trees, {each.name for each in self._settings})
        self._gains = Gains(sources, self._flow)
        self._branches = list(branches_in(self._trees, self._flow))
        self._words: defaultdict[str, list[object]] = defaultdict(list)
        for branch in self._branches:
            if len(names := self._flow.settings_in(branch.test)) == 1:
                self._words[names[0]] += (
                    each for each in _constants(self._flow, branch) if isinstance(each, str)
                )
        self._passed = dict(self._passed_to_torch())
        self._ran: dict[Changes, frozenset[tuple[str, int]]] = {(): first.lines}
        self._ended_early = not first.succeeded
        self._planned: dict[Command, list[_Move]] = {}
        self._tried_together: set[Changes] = set()
        self._spent: set[Piece] = set()
        """Reached, as far as lines can tell, or given up."""
        self._tries: Counter[Piece] = Counter()

    def next_round(self) -> list[Command]:
        left = MOST_RUNS - len(self._planned)
        runs = self._packed(self._worth_running(), left) if left else []
        runs.sort(key=lambda moves: -sum(each.gain for each in moves))
        new = {command: moves for moves in runs if (command := self._command(_joined(moves)))}
        commands = [each for each in new if each not in self._planned][: min(left, _ROUND)]
        self._planned |= {each: new[each] for each in commands}
        return commands

    def _packed(self, moves: Sequence[_Move], left: int) -> list[list[_Move]]:
        """They share runs only if there are too few for them, since one setting may hide another."""
        alone = sum(each.runs_alone for each in moves)
        share = min(math.ceil((len(moves) - alone) / max(left - alone, 1)), _MOST_TOGETHER)
        runs: list[list[_Move]] = []
        for move in moves:
            if run := next((each for each in runs if len(each) < share and self._fit([*each, move])), None):
                run.append(move)
            else:
                runs.append([move])
        return runs

    def is_missed(self, command: Command, trace: Trace) -> bool:
        """Whether the run got to none of the code that it was chosen for."""
        return not any(one[:2] in trace.lines for each in self._planned[command] for one in each.pieces)

    def note(self, command: Command, trace: Trace) -> None:
        moves = self._planned[command]
        self._ran[_joined(moves)] = trace.lines
        if len(moves) > 1:
            self._tried_together.update(each.changes for each in moves)
        self._tries.update(one for each in moves for one in each.pieces)
        for piece, tries in self._tries.items():
            is_reached = (
                trace.succeeded and piece[:2] in trace.lines and any(piece in each.pieces for each in moves)
            )
            if is_reached or tries >= _MOST_TRIES:
                self._spent.add(piece)

    def _worth_running(self) -> list[_Move]:
        """Each adds the most to those before it."""
        self._gains.ran = frozenset().union(*self._ran.values())
        found: dict[Changes, _Move] = {}
        for changes, pieces, ends_early in (*self._by_branch(), *self._by_name()):
            is_new = changes not in self._ran and pieces - self._spent
            if is_new and not self._may_be_unsupported(changes) and self._command(changes):
                move = found.setdefault(changes, _Move(changes, runs_alone=self._must_run_alone(changes)))
                move.pieces |= pieces - self._spent
                move.runs_alone |= ends_early
        chosen, covered = [], set[Piece]()

        def merit(move: _Move) -> tuple[int, int]:
            return sum(each.weight for each in move.pieces - covered), -len(move.changes)

        while found and merit(best := max(found.values(), key=merit))[0]:
            best.gain = merit(best)[0]
            chosen.append(found.pop(best.changes))
            covered |= best.pieces
        return chosen

    def _may_be_unsupported(self, changes: Changes) -> bool:
        """As `--device cpu --amp` may be. A mismatch there would be no bug."""
        commands = {each.name for each in self._settings if each.style == "command"}
        given = {name: value for name, value in changes if name not in commands}
        if not self._has_gpus:
            return any(itertools.starmap(is_for_a_gpu, given.items()))
        if any(itertools.starmap(asks_for_cpu, given.items())):
            return len(given) > 1 or any(is_for_a_gpu(each.name, each.value) for each in self._line.active)
        return bool(given and self._on_cpu) and not any(map(NAMES_A_DEVICE.search, given))

    def _by_branch(self) -> Iterator[tuple[Changes, set[Piece], bool]]:
        for branch in self._branches:
            bases = [each for each, lines in self._ran.items() if (branch.path, branch.line) in lines]
            # Other settings are tried on the GPU, once a run has turned it on.
            bases.sort(key=lambda each: self._on_cpu.isdisjoint(dict(each)))
            # A fix may take the program past the place where it failed.
            for base in bases[:1] or [()] * self._ended_early:
                if openings := [*self._openings(branch, base, 1)] or [*self._openings(branch, base, 2)]:
                    pieces = self._gains.behind(branch.path, branch.nodes, branch.line)
                    yield from ((each, pieces, branch.ends_early) for each in openings)

    def _openings(self, branch: Branch, base: Changes, count: int) -> Iterator[Changes]:
        """The ways to take the branch that change this many settings of `base`."""
        flow, values = self._flow, self._values(base)
        before, names = flow.truth(branch.test, values), flow.settings_in(branch.test)
        options: defaultdict[str, list[Value]] = defaultdict(list)
        for setting in self._active(base):
            # Where the condition cannot be worked out, only a value that the parser lists is worth a run.
            if setting.name in names and (before is False or (before is None and setting.choices)):
                # An `else` names no value, but another condition on the same setting may.
                constants = [*_constants(flow, branch), *self._words[setting.name]]
                found = values_for(setting, constants, self._checkpoints)
                options[setting.name] += [each for each in found if each != values[setting.name]]
        for chosen in itertools.combinations(options, count):
            for given in itertools.islice(
                itertools.product(*map(options.__getitem__, chosen)), _MOST_GUESSES
            ):
                changes = dict(base) | dict(zip(chosen, given, strict=True))
                if branch.may_be_taken(flow, values | changes):
                    yield tuple(changes.items())

    def _by_name(self) -> Iterator[tuple[Changes, set[Piece], bool]]:
        """Where no condition shows: a choice that names a function or a class, or is handed to torch."""
        named: defaultdict[str, list[tuple[str, Definition]]] = defaultdict(list)
        for name, definitions in self._flow.definitions.items():
            named[_folded(name)] += definitions
        for base in self._ran:
            values = self._values(base)
            for setting in self._active(base):
                if base and not setting.under and not (len(base) == 1 and base[0][0] in self._on_cpu):
                    continue
                for value, function in itertools.zip_longest(setting.choices, setting.functions):
                    if value != values[setting.name] and value in values_for(setting, (), ()):
                        pieces = set(self._passed.get(setting.name, ()))
                        for path, node in named.get(_folded(function or str(value)), ()):
                            pieces |= self._gains.behind(path, [node])
                        yield tuple((dict(base) | {setting.name: value}).items()), pieces, False

    def _passed_to_torch(self) -> Iterator[tuple[str, list[Piece]]]:
        """As in `autocast(enabled=args.amp)`, which changes what runs with no line of the program's."""
        for path, tree in self._trees.items():
            for call in (each for each in ast.walk(tree) if isinstance(each, ast.Call)):
                if self._gains.is_of_torch(path, call):
                    for each in (*call.args, *(keyword.value for keyword in call.keywords)):
                        if len(names := self._flow.settings_in(each)) == 1:
                            yield names[0], [Piece(path, call.lineno, each.col_offset, 1)]

    def _active(self, base: Changes) -> list[Setting]:
        """With no GPU, a run that asks for one fails, and that is no bug."""
        command = self._command(base)
        assert command
        active = CommandLine(command.program, self._settings).active
        return [each for each in active if self._has_gpus or not NAMES_A_DEVICE.search(each.name)]

    def _values(self, base: Changes) -> dict[str, Value]:
        values: dict[str, Value] = {each.name: each.value for each in (*self._settings, *self._line.active)}
        commands = (each for each in self._line.active if each.style == "command")
        values |= {each.name: next(iter(self._line.path[len(each.under) :]), None) for each in commands}
        return values | dict(base)

    def _command(self, changes: Changes) -> Command | None:
        return self._line.changed(dict(changes))

    def _must_run_alone(self, changes: Changes) -> bool:
        """Where it may well fail, or leave out what other settings are for."""

        def is_risky(setting: Setting, value: Value) -> bool:
            is_guess = setting.type == "text" and not setting.choices
            turns_off = bool(setting.value) and not value
            is_apart = setting.style in ("command", "positional") or NAMES_A_DEVICE.search(setting.name)
            return bool(is_guess or turns_off or is_apart)

        given = dict(changes)
        return changes in self._tried_together or any(
            is_risky(each, given[each.name]) for each in self._settings if each.name in given
        )

    def _fit(self, moves: Sequence[_Move]) -> bool:
        changes = {pair for each in moves for pair in each.changes}
        groups = {each.name: each.group for each in self._settings}
        is_apart = len({groups[name] or name for name, _ in changes}) == len(changes)
        return is_apart and not any(each.runs_alone for each in moves)


def _constants(flow: Flow, branch: Branch) -> list[object]:
    return [each.value for each in flow.parts(branch.test) if isinstance(each, ast.Constant)]


def _joined(moves: Sequence[_Move]) -> Changes:
    return tuple(dict.fromkeys(pair for each in moves for pair in each.changes))


def _folded(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
