/** Puts the code of an editor's graph into a notebook. */

import type { NotebookPanel } from "@jupyterlab/notebook";
import { editorsIn } from "./editor";

const HEADING = "# The graph from the editor's canvas.\n";

interface Insertion {
  text: string;
  /** The id of the cell that made the editor, if that is known. */
  editor: string | null;
  above: boolean;
  note: string;
}

/** A cell that still has one of these texts holds no work of the user's, and can be replaced. */
const inserted = new Set<string>();

export function insertCells(panel: NotebookPanel, at: number, sources: string[]) {
  const cells = sources.map((source) => ({ cell_type: "code", source }));
  panel.model?.sharedModel.insertCells(at, cells);
}

/** The new cell runs after any that were inserted earlier, so that the newest graph holds. */
export async function insertGraph(panel: NotebookPanel, from: Node) {
  const editor = editorsIn((from as HTMLElement).parentElement ?? panel.node)[0];
  const insertion = await editor?.run<Insertion>("cell");
  if (!insertion) return;
  const cells = panel.content.widgets;
  const sourceAt = (index: number) => cells[index]?.model.sharedModel.getSource() ?? "";
  const maker = cells.findIndex((cell) => cell.model.id === insertion.editor);
  let at = maker >= 0 ? maker : cells.findIndex((cell) => cell.node.contains(from));
  if (!insertion.above) {
    do at++;
    while (sourceAt(at).startsWith(HEADING));
  }
  const text = HEADING + insertion.text;
  if (inserted.has(sourceAt(at - 1))) cells[at - 1]?.model.sharedModel.setSource(text);
  else insertCells(panel, at, [text]);
  inserted.add(text);
  editor?.notify(insertion.note);
}
