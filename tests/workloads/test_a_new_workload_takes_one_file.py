import ddsq.workloads
from ddsq.workloads.registry import built_in_workloads
from tests.support.bench import measure

ONE_FILE = """
from ddsq.spec.declarations import Declarations
from ddsq.spec.metrics import Metric
from ddsq.spec.parameters import Parameter
from ddsq.workloads.base import Reading, Workload

class Doubler(Workload):
    name = "doubler"
    declarations = Declarations(
        parameters=[Parameter(name="depth", type="integer", default=1)], metrics=[Metric(name="twice")]
    )

    def inspection(self, settings):
        return 'cat "$cache/doubler"'

    def installation(self, settings):
        return 'echo version=1.0 >"$cache/doubler"'

    def remedy(self, settings):
        return "free some space"

    def command(self, order, participant, site, network):
        return f"echo $((2 * {order.test.configuration['depth']}))"

    def read(self, test, declarations, files):
        return Reading({"twice": float(files["sub_0.out"])})

WORKLOADS = (Doubler(),)
"""


def test_a_module_among_the_workloads_is_found_installed_run_and_read(tmp_path, monkeypatch, request):
    (tmp_path / "doubler.py").write_text(ONE_FILE)
    monkeypatch.setattr(ddsq.workloads, "__path__", [*ddsq.workloads.__path__, str(tmp_path)])
    built_in_workloads.cache_clear()
    request.addfinalizer(built_in_workloads.cache_clear)
    run = measure("local", "doubler", depth=21)
    assert (run.workload_version, run.read().values) == ("1.0", {"twice": 42})
