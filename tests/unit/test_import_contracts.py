"""Each import contract in pyproject.toml is broken by the kind of import that it is there to stop."""

import copy
from pathlib import Path

import grimp
import pytest
from importlinter.api import read_configuration
from importlinter.contracts.forbidden import ForbiddenContract
from importlinter.contracts.independence import IndependenceContract
from importlinter.contracts.layers import LayersContract
from importlinter.contracts.protected import ProtectedContract

from tests.support.no_cycles import NoCycles

pytestmark = pytest.mark.full

CONFIGURATION = read_configuration(str(Path(__file__).parents[2] / "pyproject.toml"))
SESSION = CONFIGURATION["session_options"]
TYPES = {
    "forbidden": ForbiddenContract,
    "independence": IndependenceContract,
    "layers": LayersContract,
    "no_cycles": NoCycles,
    "protected": ProtectedContract,
}
OFFENCES = {
    "Imports point downwards": ("lockstitch.db.cipher", "lockstitch.agent.runtime"),
    "The core names no feature": ("lockstitch.agent.runtime", "lockstitch.features.memory.models"),
    "Features keep to themselves": ("lockstitch.features.web.tools", "lockstitch.features.memory.models"),
    "The API and the commands hold no SQL": ("cli.commands", "sqlalchemy"),
    "The agent knows no surface but through their interface": (
        "lockstitch.agent.runtime",
        "lockstitch.surfaces.slack.surface",
    ),
    "No module imports itself, however indirectly": ("lockstitch.db.columns", "lockstitch.db.rules"),
    "Workflows know only the contracts": ("workflows.conversation", "lockstitch.db.columns"),
    "The simulator shares no code with the product": ("slacksim", "lockstitch.text"),
}


@pytest.fixture(scope="module")
def graph():
    return grimp.build_graph(*SESSION["root_packages"], include_external_packages=True, cache_dir=None)


@pytest.mark.parametrize("options", CONFIGURATION["contracts_options"], ids=lambda options: options["name"])
def test_a_contract_that_is_kept_is_broken_by_one_import(graph, options):
    contract = TYPES[options["type"]](options["name"], SESSION, options)
    importer, imported = OFFENCES[options["name"]]
    offending = copy.deepcopy(graph)
    offending.add_import(importer=importer, imported=imported, line_number=1, line_contents="")

    assert contract.check(copy.deepcopy(graph), verbose=False).kept
    assert not contract.check(offending, verbose=False).kept
