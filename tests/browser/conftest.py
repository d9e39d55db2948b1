import shutil

import pytest

import dali_lab as dl
from tests.browser.driver import IMPORTS, Jupyter, eventually
from tests.browser.jupyter import chromium, serving


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """In parallel runs, one process has the server and the browser."""
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("browser"))


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    dl.demo_dataset()  # drawn here, so that no test waits for it
    with serving(tmp_path_factory.mktemp("jupyter")) as running:
        yield running


@pytest.fixture(scope="package")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def jupyter(browser, server, request):
    """A page for the tests of one file. None of them may need the internet."""
    opened = Jupyter(browser, server, *getattr(request.module, "VIEWPORT", ()))
    yield opened
    opened.context.close()
    server.end_sessions()
    server.reset_settings()
    shutil.rmtree(server.home / "drafts", ignore_errors=True)
    assert opened.outside == []


@pytest.fixture(scope="module")
def notebook(jupyter, request):
    """A running notebook that shows `lab`, after the test file's own SETUP code."""
    name = f"{request.module.__name__.rpartition('.')[2]}.ipynb"
    start = "lab = dl.Lab(dl.Graph(dl.read(data)))\nlab"
    jupyter.write_notebook(name, IMPORTS + request.module.SETUP, start, "'the last cell'")
    jupyter.visit().open(name)
    jupyter.run_all()
    return jupyter


@pytest.fixture
def start(notebook):
    """Puts a graph, given as code, into the notebook's editor, and gives the editor."""

    def assign(graph):
        editor = notebook.editor
        editor.root.focus()
        editor.press("Escape")
        editor.tab("Batch")
        notebook.python("None", f"lab.graph = dl.Graph()\nlab.graph = {graph}")
        names = notebook.python("len(lab.graph._model.nodes)")
        eventually(lambda: len(editor.names()) == names)
        editor.show()
        return editor

    return assign
