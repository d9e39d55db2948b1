/** BokehJS, fetched from the kernel when the first audit needs it. */

import type { Editor } from "../editor";
import type { Bytes } from "../types";

interface Model {
  name: string | null;
  data?: { samples?: number[][]; node?: string[]; count?: number[] };
  selected?: {
    indices: number[];
    properties: { indices: { change: { connect(slot: () => void): void } } };
  };
  references(): Set<Model>;
}

/** What lies behind the bars that one gesture selected. */
export interface Picked {
  samples: number[];
  node: string;
  /** Whether any of the bars is one of A's. */
  ofBaseline: boolean;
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
  onSelect: (picked: Picked) => void,
) {
  const item = JSON.parse(new TextDecoder().decode(plots));
  if (!onPage(item.version)) {
    const script = document.createElement("script");
    script.textContent = new TextDecoder().decode(await editor.request<Bytes>("bokeh"));
    if (!onPage(item.version)) document.head.appendChild(script).remove();
  }
  const views = [...((await onPage(item.version)?.embed.embed_item(item, target)) ?? [])];

  // One gesture may select in both series of a plot, one after the other.
  let gathered: Picked[] = [];
  const report = () => {
    const samples = [...new Set(gathered.flatMap((bar) => bar.samples))].sort((a, b) => a - b);
    const ofBaseline = gathered.some((bar) => bar.ofBaseline);
    if (gathered[0]) onSelect({ samples, node: gathered[0].node, ofBaseline });
    gathered = [];
  };
  for (const source of views.flatMap((view) => [...view.model.references()])) {
    const { name, data, selected } = source;
    selected?.properties.indices.change.connect(() => {
      for (const bar of selected.indices) {
        const [samples, node] = [[...(data?.samples?.[bar] ?? [])], data?.node?.[bar] ?? ""];
        if (data?.count?.[bar]) gathered.push({ samples, node, ofBaseline: name === "A" });
      }
      setTimeout(report, 50);
    });
  }
  return () => {
    for (const view of views) view.remove();
  };
}
