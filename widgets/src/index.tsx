import { ReactFlowProvider } from "@xyflow/react";
import { createRoot } from "react-dom/client";
import { App } from "./App";
import { Editor, EditorContext } from "./editor";
import { confineInput } from "./keys";
import type { Link } from "./link";
import "./styles/index.css";

export function mount(host: HTMLElement, link: Link, signal: AbortSignal) {
  const element = document.createElement("div");
  element.className = "dl-lab";
  element.tabIndex = 0;
  host.replaceChildren(element);

  const editor = new Editor(link, element);
  const root = createRoot(element);
  confineInput(editor, signal);
  root.render(
    <EditorContext value={editor}>
      <ReactFlowProvider>
        <App />
      </ReactFlowProvider>
    </EditorContext>,
  );
  // The JupyterLab extension finds the editor through its element.
  Object.assign(element, { daliLab: editor });
  editor.run("hello");
  signal.addEventListener("abort", () => root.unmount());
}
