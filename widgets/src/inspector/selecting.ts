import type { Editor } from "../editor";
import { cardOf, nodeNamed } from "../state";

/** Selects a node or the closed group that it is in, if the graph still has it. */
export function selectCardOf(editor: Editor, node = "") {
  const card = cardOf(editor.get(), node);
  if (nodeNamed(editor.get(), card)) editor.select([card]);
}
