/** The editor's keys, none of which reach the notebook around it. */

import type { Editor } from "./editor";

interface Shortcut {
  keys: string[];
  does: string;
  run(editor: Editor): unknown;
}

export const SHORTCUTS: Shortcut[] = [
  { keys: ["A"], does: "Add a node", run: (e) => e.openPalette() },
  { keys: ["Delete", "Backspace"], does: "Delete", run: (e) => e.remove() },
  { keys: ["B"], does: "Bypass", run: (e) => e.onSelection("bypass") },
  {
    keys: ["F2"],
    does: "Rename",
    run: (e) => e.root.querySelector<HTMLInputElement>(".dl-form-name")?.select(),
  },
  { keys: ["Ctrl+Z"], does: "Undo", run: (e) => e.run("undo") },
  { keys: ["Ctrl+Shift+Z", "Ctrl+Y"], does: "Redo", run: (e) => e.run("redo") },
  { keys: ["Ctrl+C"], does: "Copy", run: (e) => e.copy() },
  { keys: ["Ctrl+X"], does: "Cut", run: (e) => e.copy().then(() => e.remove()) },
  { keys: ["Ctrl+V"], does: "Paste", run: (e) => e.paste() },
  { keys: ["Ctrl+D"], does: "Duplicate", run: (e) => e.duplicate() },
  { keys: ["Ctrl+A"], does: "Select all", run: (e) => e.select(e.get().nodes.map((n) => n.id)) },
  { keys: ["L"], does: "Lay out", run: (e) => e.placing.arrange() },
  { keys: ["F"], does: "Fit to view", run: (e) => press(e, "Fit to view") },
  { keys: ["]"], does: "Next batch", run: (e) => press(e, "Next batch") },
  { keys: ["["], does: "Previous batch", run: (e) => press(e, "Previous batch") },
  { keys: ["R"], does: "Re-roll", run: (e) => press(e, "Re-roll") },
  { keys: ["?", "Shift+?"], does: "Show the keys", run: (e) => press(e, "Keys") },
];

function press(editor: Editor, label: string) {
  editor.root.querySelector<HTMLElement>(`button[aria-label="${label}"]`)?.click();
}

/** React Flow watches these on the window, and Jupyter does nothing on them alone. */
const MODIFIERS = ["Shift", "Control", "Meta", "Alt"];

export function confineInput(editor: Editor, signal: AbortSignal) {
  const { root } = editor;
  const onKey = (event: KeyboardEvent) => {
    const combination = [
      event.ctrlKey || event.metaKey ? "Ctrl+" : "",
      event.shiftKey ? "Shift+" : "",
      event.key.length === 1 ? event.key.toUpperCase() : event.key,
    ].join("");
    if (combination === "Ctrl+S" || MODIFIERS.includes(event.key)) return;
    event.stopPropagation();
    if (event.key === "Escape") return editor.close();
    const target = event.target as HTMLElement;
    const typing = target.matches("input:not([type=range], [type=checkbox]), select");
    const copyingText = combination === "Ctrl+C" && getSelection()?.toString();
    const shortcut = SHORTCUTS.find((each) => each.keys.includes(combination));
    if (shortcut && !typing && !copyingText && !editor.get().dialog) {
      event.preventDefault();
      editor.focus(); // what has the focus may be about to go
      shortcut.run(editor);
    }
  };
  root.addEventListener("keydown", onKey, { signal });
  for (const type of ["mousedown", "dblclick", "contextmenu", "copy", "paste"]) {
    root.addEventListener(type, (event) => event.stopPropagation(), { signal });
  }

  // The canvas swallows clicks without taking the focus, and a focused element that is removed
  // drops it. Either way the next key would go to the notebook.
  let engaged = false;
  const note = (event: Event) => {
    engaged = root.contains(event.target as Node);
    if (engaged && !root.contains(document.activeElement)) editor.focus();
  };
  const reclaim = (event: KeyboardEvent) => {
    if (!engaged || event.target !== document.body) return;
    editor.focus();
    onKey(event);
  };
  // Leaving a box hands its text over, which has to happen before JupyterLab saves.
  const commitOnSave = ({ key, ctrlKey, metaKey, target }: KeyboardEvent) => {
    const isSave = (ctrlKey || metaKey) && key.toLowerCase() === "s";
    if (!isSave || !(target instanceof HTMLInputElement) || !root.contains(target)) return;
    target.blur();
    target.focus();
  };
  window.addEventListener("keydown", commitOnSave, { signal, capture: true });
  window.addEventListener("pointerdown", note, { signal, capture: true });
  window.addEventListener("focusin", note, { signal, capture: true });
  window.addEventListener("keydown", reclaim, { signal, capture: true });
}
