"""Everything that a user's program may rely on, a line for each. Run it to print them."""

import dataclasses
import inspect
from enum import Enum
from types import ModuleType

import typer

import fuzzy_teach_jax as ft
from fuzzy_teach_jax.cli import app
from fuzzy_teach_jax.core.printing import described
from fuzzy_teach_jax.sweeps.catalogue import ROLES, parameters
from fuzzy_teach_jax.sweeps.config import KEYS, part_keys, top_keys

# Users read these and never make one, so their fields count and their constructors do not.
RETURNED = (
    "Runs ClassroomRuns State Lesson Plan Teachability Estimate Forecast Outcome Curve Solution "
    "Exam Fit Game Regret ERM ExcessRisk Separation"
)
# The further members that the manual tells users to call or to override.
MEMBERS = {
    "Runs": "dtype",
    "ClassroomRuns": "mean_distance worst_distance",
    "Status": "message",
    "Plan": "found steps x y",
    "Teachability": "rho",
    "ExcessRisk": "interval",
    "Dataset": "features classes notes",
    "Teacher": "init choose labels_for shows_rows reducible scaled knows_the_rate",
    "ClassroomTeacher": "init choose",
    "Minimax": "rho",
    "Observing": "first_state teach",
    "Observation": "view reveals_weights is_random",
    "Exam": "answers product on_axes",
    "Student": "init draw update predict slope gradient after penalty reducible "
    "follows_gradient is_mirror has_usual_slope is_deterministic",
    "Rates": "init draw moments span",
    "ExampleSet": "init best best_batch",
    "Model": "size init predict flatten unflatten",
    "Pool": "x y",
    "Searching": "score",
    "Solver": "solve",
    "Curve": "gain progress at best_gain",
    "Score": "best_gain progress telling_rates combine scaled",
    "Forecast": "candidate change example shown",
    "Geometry": "potential conjugate to_dual from_dual divergence project step argmin norm "
    "dual_norm sigma b_squared centre tangent require_inside domain",
    "Domain": "nearest extreme reach support why_outside",
    "Learner": "init weights score updates_on update norm mistake_bound",
    "Adversary": "rounds forced construction instances separators",
    "LossSequence": "draw loss lipschitz",
    "Problem": "excess_risk",
}


def objects(module=ft, prefix="ft"):
    for name in module.__all__:
        value = getattr(module, name)
        if isinstance(value, ModuleType):
            yield from objects(value, f"{prefix}.{name}")
        else:
            yield f"{prefix}.{name}", value


def listed(taken):
    """Parameters as they are written in a `def`, without annotations."""

    class Default(str):
        __repr__ = str.__str__

    def bare(one):
        default = one.empty if one.default is one.empty else Default(described(one.default))
        return one.replace(annotation=one.empty, default=default)

    return str(inspect.Signature(map(bare, taken), __validate_parameters__=False))


def arguments(value):
    """How a public function is called or a public class is made; nothing for the rest."""
    if inspect.isclass(value):
        is_made = not (issubclass(value, Enum | Exception) or value.__name__ in RETURNED.split())
        return listed(inspect.signature(value).parameters.values()) if is_made else ""
    return listed(inspect.signature(value).parameters.values()) if inspect.isfunction(value) else ""


def members(kind):
    if issubclass(kind, Enum):
        yield from (f"{one.name} = {one.value}" for one in kind)
    if kind.__name__ in RETURNED.split():
        fields = getattr(kind, "_fields", None) or [one.name for one in dataclasses.fields(kind)]
        yield from (name for name in fields if name[0] != "_")
    for name in MEMBERS.get(kind.__name__, "").split():
        if hasattr(kind, name) or name in kind.__annotations__:
            yield name + arguments(getattr(kind, name, None))


def commands():
    for name, command in typer.main.get_command(app).commands.items():
        yield from ((name, one.opts[0]) for one in command.params)


def lines():
    for name, value in objects():
        yield name + arguments(value)
        if inspect.isclass(value):
            yield from (f"{name}.{member}" for member in members(value))
        elif isinstance(value, dict | tuple):
            yield from (f"{name} has {key}" for key in value)
    yield from (f"fuzzy-teach {name} {option}" for name, option in commands())
    for experiment in KEYS:
        for key, value in top_keys(experiment).items():
            yield f"config {experiment}: {key} = {value}"
    for role, place in ROLES.items():
        yield f"config [{role}] defaults to {place.default}"
        always = part_keys(role, [])
        yield f"config [{role}] takes {', '.join(always)}"
        for kind, maker in place.kinds.items():
            taken = parameters(role, maker)
            is_ours = role not in ("optimiser", "transform", "activation")  # else optax's or JAX's
            yield f"config [{role}] {kind}" + listed(taken.values()) * is_ours
            for key in part_keys(role, list(taken)):
                if key not in (*always, *taken):
                    yield f"config [{role}] {kind} also takes {key}"


if __name__ == "__main__":
    print(*lines(), sep="\n")
