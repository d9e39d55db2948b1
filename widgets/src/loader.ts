/** All that the widget's state holds. It asks the kernel for the editor, once for each page. */

import type { RenderProps } from "@anywidget/types";
import type * as Editor from "./index";
import { connect, type Link } from "./link";
import type { Bytes } from "./types";

const page = globalThis as { daliLabBuilds?: Map<string, typeof Editor> };

async function fetchEditor(link: Link, build: string): Promise<typeof Editor> {
  const bundle = await link.request<{ script: Bytes; style: Bytes }>("bundle");
  const url = URL.createObjectURL(new Blob([bundle.script], { type: "text/javascript" }));
  const editor = await import(url);
  URL.revokeObjectURL(url);
  document.querySelector("style[data-dali-lab]")?.remove();
  const style = document.head.appendChild(document.createElement("style"));
  style.dataset.daliLab = build;
  style.textContent = new TextDecoder().decode(bundle.style);
  page.daliLabBuilds = new Map([[build, editor]]);
  return editor;
}

function render({ model, el }: RenderProps<{ _build: string }>) {
  const life = new AbortController();
  const link = connect(model, life.signal);
  const build = model.get("_build");
  el.textContent = "The dali_lab editor appears here once its kernel is running.";
  Promise.resolve(page.daliLabBuilds?.get(build) ?? fetchEditor(link, build)).then(
    (editor) => life.signal.aborted || editor.mount(el, link, life.signal),
    (error) => el.replaceChildren(`The dali_lab editor did not load: ${error.message}`),
  );
  return () => life.abort();
}

export default { render };
