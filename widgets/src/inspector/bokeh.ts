/** BokehJS, fetched from the kernel when the first audit needs it. */

import type { Editor } from "../editor";
import type { Bytes } from "../types";

interface Model {
  data?: { samples?: number[][] };
  selected?: {
    indices: number[];
    properties: { indices: { change: { connect(slot: () => void): void } } };
  };
  references(): Set<Model>;
}

interface Bokeh {
  version: string;
  embed: {
    embed_item(
      item: unknown,
      target: HTMLElement,
    ): Promise<Iterable<{ model: Model; remove(): void }>>;
  };
}

/** Beside another version on the page, BokehJS files itself under its number. */
function onPage(version: string): Bokeh | undefined {
  const found = (globalThis as { Bokeh?: Bokeh & Record<string, Bokeh> }).Bokeh;
  return found?.version === version ? found : found?.[version];
}

/** Draws the plots, and reports the samples behind the bars that get selected. Gives a remover. */
export async function embed(
  editor: Editor,
  plots: Bytes,
  target: HTMLElement,
  onSelect: (samples: number[]) => void,
) {
  const item = JSON.parse(new TextDecoder().decode(plots));
  if (!onPage(item.version)) {
    const script = document.createElement("script");
    script.textContent = new TextDecoder().decode(await editor.request<Bytes>("bokeh"));
    if (!onPage(item.version)) document.head.appendChild(script).remove();
  }
  const views = [...((await onPage(item.version)?.embed.embed_item(item, target)) ?? [])];

  // One gesture may select in both series of a plot, one after the other.
  let gathered: number[] = [];
  const report = () => {
    if (gathered.length) onSelect([...new Set(gathered)].sort((a, b) => a - b));
    gathered = [];
  };
  for (const source of views.flatMap((view) => [...view.model.references()])) {
    const { data, selected } = source;
    selected?.properties.indices.change.connect(() => {
      gathered.push(...[...selected.indices].flatMap((bar) => [...(data?.samples?.[bar] ?? [])]));
      setTimeout(report, 50);
    });
  }
  return () => {
    for (const view of views) view.remove();
  };
}
