import { useEditor } from "../editor";
import { SHORTCUTS } from "../keys";
import { useDismiss } from "../parts/hooks";
import { nodeNamed, selectedNodes } from "../state";
import type { Place } from "../types";

const [WIDTH, HEIGHT] = [250, 410];

export function Menu({ at: [x, y] }: { at: Place }) {
  const editor = useEditor();
  const ref = useDismiss<HTMLDivElement>();
  const nodes = selectedNodes(editor.get());
  const first = nodeNamed(editor.get(), nodes[0] ?? "");

  const item = (text: string, needs: number, run: () => unknown, key?: string) => (
    <button
      key={text}
      type="button"
      role="menuitem"
      disabled={nodes.length < needs}
      onClick={() => {
        editor.close();
        run();
      }}
    >
      {text} {key && <kbd>{key}</kbd>}
    </button>
  );
  const keyed = (needs: number, ...names: string[]) =>
    SHORTCUTS.filter(({ does }) => names.includes(does)).map(({ does, run, keys }) =>
      item(does, needs, () => run(editor), keys[0]),
    );
  const wrap = (kind: string) => () => editor.onSelection("wrap", { kind });
  const ask = (how: "repeat" | "some_of") => () =>
    editor.set({ dialog: { kind: "wrap", how, nodes } });

  const left = Math.min(x, editor.root.clientWidth - WIDTH);
  const top = Math.min(y, editor.root.clientHeight - HEIGHT);
  return (
    <div ref={ref} role="menu" className="dl-menu" style={{ left, top, width: WIDTH }}>
      {item("Apply on a condition", 1, wrap("when"))}
      {item("Apply one of these", 2, wrap("one_of"))}
      {item("Apply some of these…", 2, ask("some_of"))}
      {item("Repeat…", 1, ask("repeat"))}
      {item("Keep objects in frame", 1, wrap("keep_in_frame"))}
      {item("Group", 1, () => editor.group())}
      {first?.group && item("Open the group", 1, () => editor.onSelection("toggle_group"))}
      {first?.home &&
        !first.group &&
        item("Close the group", 1, () => editor.onSelection("toggle_group"))}
      {(first?.group || first?.home) && item("Ungroup", 1, () => editor.onSelection("ungroup"))}
      <hr />
      {keyed(1, "Bypass", "Rename", "Copy", "Duplicate", "Delete")}
      {keyed(0, "Paste")}
    </div>
  );
}
