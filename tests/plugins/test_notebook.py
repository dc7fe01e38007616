import pytest

manager = pytest.importorskip("jupyter_client.manager")
pytest.importorskip("ipykernel")


@pytest.fixture(scope="module")
def execute():
    kernel, client = manager.start_new_kernel()

    def run(cell):
        outputs = []
        reply = client.execute_interactive(cell, output_hook=outputs.append, timeout=300)
        shown = [each["content"]["data"] for each in outputs if each["msg_type"] == "execute_result"]
        printed = "".join(each["content"]["text"] for each in outputs if each["msg_type"] == "stream")
        return reply["content"]["status"], shown[0] if shown else printed

    assert run("%load_ext mcmcdsl")[0] == "ok"
    yield run
    client.stop_channels()
    kernel.shutdown_kernel(now=True)


def test_a_model_and_its_fit_are_shown_richly(execute):
    execute("table = {'g': ['<script>$x$', 'b']}")
    _, shown = execute("%%mcmcdsl groups data=table\ndata g: category(J)[N]\nprior mu: [J] ~ Normal(0, 1)")
    assert r"\mu" in shown["text/latex"]
    _, shown = execute("groups.sample()")
    assert "<td>mu[&lt;script&gt;$x$]</td>" in shown["text/html"] and "<script" not in shown["text/html"]


def test_the_name_is_optional(execute):
    execute("%%mcmcdsl constants={'c': 2}\nconst c = 1\nparam x\nenergy U = c * x^2")
    assert execute("model.log_density({'x': 3})")[1]["text/plain"] == "-18.0"


def test_a_mistake_gets_its_line_in_the_cell_and_no_traceback(execute):
    status, printed = execute("%%mcmcdsl\nprior x ~ Normal(0, s)")
    assert status == "error" and ":2:21: `s` is not declared" in printed and "Traceback" not in printed
