"""What a user does in JupyterLab and in the editor, and ways to look at the result."""

import ast
import json
import re
import secrets
import shutil
import time
from contextlib import contextmanager
from types import SimpleNamespace

import nbformat
import numpy as np
from playwright.sync_api import expect

from tests.browser.jupyter import PATIENCE
from tests.helpers import run_standalone

IMPORTS = "import dali_lab as dl\nfrom dali_lab import transforms as T\n"

_CONTEXT = "jupyterapp.shell.currentWidget?.context"
_KERNEL = f"{_CONTEXT}?.sessionContext.session?.kernel"

_HIDDEN_PARTS = """(root) => {
    const all = (selector) => [...root.querySelectorAll(selector)];
    const sight = root.querySelector(".dl-canvas").getBoundingClientRect();
    const cards = all(".react-flow__node").map((x) => [x.dataset.id, x.getBoundingClientRect()]);
    const meet = (a, b) =>
        a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    const inside = ({ x, y }, box, by) =>
        x > box.left + by && x < box.right - by && y > box.top + by && y < box.bottom - by;
    const hidden = cards.filter(([name, box]) =>
        !inside(box, sight, -1) || !inside({ x: box.right, y: box.bottom }, sight, -1)
        || cards.some(([other, its]) => other !== name && meet(box, its)));
    const behind = all(".react-flow__edge-path").filter((path) =>
        Array.from({ length: 200 }, (_, step) =>
            path.getPointAtLength(path.getTotalLength() * step / 200))
            .map((point) => point.matrixTransform(path.getScreenCTM()))
            .some((point) => cards.some(([, box]) => inside(point, box, 1))));
    return [...hidden.map(([name]) => name), ...behind.map((x) => x.parentNode.dataset.id)];
}"""


def eventually(check):
    """Calls `check` until it gives something true, and gives that."""
    deadline = time.monotonic() + PATIENCE
    while not (result := check()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.1)
    return result


class Jupyter:
    def __init__(self, browser, server, width=1280, height=1000):
        self.server, self.root = server, server.root
        self.context = browser.new_context(
            viewport={"width": width, "height": height},
            permissions=["clipboard-read", "clipboard-write"],
        )
        self.page = self.context.new_page()
        self.page.set_default_timeout(PATIENCE * 1000)
        self.page.on("dialog", lambda dialog: dialog.accept())
        self.outside = []
        self.page.on("request", self._note_request)
        self.editor = Editor(self.page)

    def _note_request(self, request):
        if request.url.startswith("http") and not request.url.startswith(self.server.url):
            self.outside.append(request.url)

    def visit(self, path=None):
        path = path or f"lab/workspaces/{secrets.token_hex(4)}"
        self.page.goto(f"{self.server.url}/{path}?token={self.server.token}")
        self._restored()
        return self

    def reload(self, name):
        """JupyterLab notes that the tab `name` is open a moment after it opens."""
        eventually(lambda: name in json.dumps(self.server.api("lab/api/workspaces")))
        self.page.reload()
        self._restored()

    def _restored(self):
        self.page.wait_for_function("window.jupyterapp")
        self.await_js("() => jupyterapp.restored.then(() => {})")
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")

    def await_js(self, function, argument=None):
        """Calls a function in the page, and gives the value of its promise. Chromium may collect a
        promise that only Playwright waits for, so the page notes the outcome in an object."""
        outcome = self.page.evaluate_handle(
            f"""(argument) => {{
                const outcome = {{}};
                Promise.allSettled([({function})(argument)])
                    .then(([settled]) => Object.assign(outcome, settled));
                return outcome;
            }}""",
            argument,
        )
        limit = 5 * PATIENCE * 1000
        self.page.wait_for_function("(it) => it.status", arg=outcome, polling=20, timeout=limit)
        settled = outcome.json_value()
        assert settled["status"] == "fulfilled", settled["reason"]
        return settled.get("value")

    def command(self, name, **args):
        script = "([name, args]) => jupyterapp.commands.execute(name, args).then(() => {})"
        self.await_js(script, [name, args])

    def write_notebook(self, name, *sources):
        cells = [nbformat.v4.new_code_cell(source) for source in sources]
        kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
        notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
        nbformat.write(notebook, self.root / name)

    def open(self, name):
        self.page.evaluate("jupyterapp.shell.collapseLeft()")
        self.command("docmanager:open", path=name)
        self.page.locator(f".jp-mod-current[title*='{name}']").first.wait_for()

    def run_all(self):
        self.page.wait_for_function(f"{_KERNEL}?.status == 'idle'")
        self.await_js(f"() => {_CONTEXT}.ready.then(() => {_KERNEL}.info)")
        self.command("notebook:run-all-cells")
        self.editor.show()

    def restart_kernel(self):
        self.await_js(f"() => {_CONTEXT}.sessionContext.restartKernel()")

    @contextmanager
    def running_cell(self, work="time.sleep(0.05)"):
        """Keeps the kernel doing `work`."""
        started, enough = self.root / "started", self.root / "enough"
        for flag in (started, enough):
            flag.unlink(missing_ok=True)
        code = (
            "import os, time\n"
            f"while not os.path.exists('enough'): {work}; open('started', 'w').close()"
        )
        self.page.evaluate(f"(code) => {{ {_KERNEL}.requestExecute({{code}}); }}", code)
        try:
            eventually(started.exists)
            yield
        finally:
            enough.touch()

    def python(self, expression, before=""):
        """The value, which has to be a literal, of an expression in the current tab's kernel."""
        reply = self.await_js(
            f"""([code, value]) => {_KERNEL}
                .requestExecute({{code, silent: true, user_expressions: {{value}}}})
                .done.then((reply) => reply.content)""",
            [before, f"repr({expression})"],
        )
        assert reply["status"] == "ok", reply
        value = reply["user_expressions"]["value"]
        assert value["status"] == "ok", value
        return ast.literal_eval(ast.literal_eval(value["data"]["text/plain"]))


class Editor:
    def __init__(self, page, number=0):
        self.page, self.mouse, self.keyboard = page, page.mouse, page.keyboard
        self.root = page.locator(".dl-lab:visible").nth(number)
        self.find = self.root.locator

    def show(self):
        self.root.evaluate("root => root.scrollIntoView({block: 'center'})")
        self.settle()

    def settle(self):
        """Until Python has answered everything, and the canvas has come to rest."""
        self.root.evaluate(
            """async (root, patience) => {
                const deadline = Date.now() + 1000 * patience;
                const look = () => root.querySelector(".react-flow__viewport").style.transform;
                for (let calm = 0, last; calm < 3; ) {
                    await new Promise((done) => requestAnimationFrame(() => setTimeout(done, 30)));
                    const busy = root.ariaBusy !== "false";
                    const painting = root.querySelector("[aria-busy=true]");
                    calm = busy || painting || last !== (last = look()) ? 0 : calm + 1;
                    if (Date.now() > deadline)
                        throw new Error(`Never at rest: ${busy} ${painting?.className} ${last}`);
                }
            }""",
            PATIENCE,
        )

    def button(self, name):
        return self.root.get_by_role("button", name=name, exact=True)

    def click(self, name):
        self.button(name).click()
        self.settle()

    def tab(self, name):
        self.root.get_by_role("tab", name=name).click()
        self.settle()

    def press(self, *keys):
        for key in keys:
            self.keyboard.press(key)
            self.settle()

    def field(self, label):
        return self.root.get_by_label(label, exact=True)

    def type(self, label, text):
        self.field(label).fill(str(text))
        self.field(label).press("Enter")
        self.settle()

    def choose(self, label, option):
        self.field(label).select_option(label=option)
        self.settle()

    def node(self, name):
        return self.find(f".react-flow__node[data-id={json.dumps(name)}]")

    def names(self):
        return self.find(".dl-node > header").all_text_contents()

    def select(self, *names):
        for number, name in enumerate(names):
            self.node(name).locator("header").click(modifiers=["Control"] * bool(number))
        self.settle()

    def menu(self, item):
        self.click("Selection")
        self.root.get_by_role("menuitem", name=item).click()
        self.settle()

    def output(self, node, port="sample"):
        return centre(self.node(node).locator(f".source[data-handleid='{port}']"))

    def input(self, node, key="sample"):
        return centre(self.node(node).locator(f".target[data-handleid='{key}']"))

    def on_wire(self, source, target, key="sample"):
        """The middle of the wire."""
        ends = f"""[data-id^='["{source}",'][data-id*=',"{target}","{key}"']"""
        return self.find(f".react-flow__edge{ends} .react-flow__edge-path").evaluate(
            """(path) => {
                const point = path.getPointAtLength(path.getTotalLength() / 2);
                const { x, y } = point.matrixTransform(path.getScreenCTM());
                return [x, y];
            }"""
        )

    def hidden_parts(self):
        """The cards that lie on others or out of sight, and the wires that run behind cards."""
        return self.root.evaluate(_HIDDEN_PARTS)

    def free_spot(self, across=0.5):
        box = self.find(".dl-canvas").bounding_box()
        return box["x"] + box["width"] * across, box["y"] + box["height"] - 45

    def drag(self, start, end, steps=8):
        self.mouse.move(*start)
        self.mouse.down()
        self.mouse.move(*end, steps=steps)
        self.mouse.move(end[0] + 1, end[1])
        self.mouse.up()
        self.settle()

    def offered(self, op):
        self.root.get_by_placeholder("Search nodes").fill(op)
        return self.root.get_by_role("option", name=op, exact=True)

    def pick(self, op):
        self.offered(op).click()
        self.settle()

    def add_loose(self, op, across=0.5):
        self.mouse.dblclick(*self.free_spot(across))
        self.pick(op)

    def add_after(self, node, op):
        self.select(node)
        self.click("Add node")
        self.pick(op)

    def export(self, path):
        self.click("Export")
        self.type("File", path)
        expect(self.find(".dl-notice")).to_contain_text(f"Wrote {path}")

    def cell(self, index):
        return self.find(f".dl-cell[data-index='{index}']")

    def indices(self):
        return self.find(".dl-cell").evaluate_all("cells => cells.map(c => +c.dataset.index)")

    def pixels(self, within, layer=".dl-pixels", channels=3):
        """What is painted in the last picture there, as RGB."""
        width, values = within.locator(layer).last.evaluate(
            """(image) => {
                const { naturalWidth: width, naturalHeight: height } = image;
                const canvas = new OffscreenCanvas(width, height).getContext("2d");
                canvas.drawImage(image, 0, 0);
                return [width, canvas.getImageData(0, 0, width, height).data.join()];
            }"""
        )
        return np.array(values.split(","), int).reshape(-1, width, 4)[..., :channels]

    def column(self, name):
        """A column of the table, from top to bottom, such as "argument angle"."""
        self.tab("Table")
        expect(self.find(".dl-batch")).to_have_attribute("data-status", "fresh")
        return self.find(f"td[data-column='{name}']").all_text_contents()


def run_module(path):
    """The first batch of an exported file, in a process that cannot import dali_lab."""
    return run_standalone(SimpleNamespace(export=lambda to: shutil.copy(path, to)), path.parent)


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def numbers(text):
    return [float(each) for each in re.findall(r"-?[\d.]+", text)]
