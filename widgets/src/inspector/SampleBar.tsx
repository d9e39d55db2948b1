import { ChevronLeft, ChevronRight, Dices, X } from "lucide-react";
import { useEditor, useEditorState } from "../editor";
import { IconButton } from "../parts/IconButton";
import { TextBox } from "../parts/TextBox";

/** Which samples are shown, and with which draws. */
export function SampleBar() {
  const editor = useEditor();
  const view = useEditorState((state) => state.view);
  if (!view) return null;
  const { start, size, picked } = view.sampling;
  const total = picked.length || view.total;
  const end = Math.min(start + size, total ?? Infinity);
  const enter = (command: string, args: object) => {
    editor.set({ notice: null }); // which may be about an earlier entry
    return editor.run(command, args);
  };
  const setting = (key: "size" | "seed" | "epoch", label: string) => (
    <span className="dl-setting">
      {key}
      <TextBox
        label={label}
        value={String(view.sampling[key])}
        onCommit={(text) => enter("sample", { [key]: text })}
      />
    </span>
  );

  return (
    <footer className="dl-sample-bar">
      <IconButton
        label="Previous batch"
        icon={ChevronLeft}
        disabled={start === 0}
        onClick={() => editor.sample({ start: Math.max(start - size, 0) })}
      />
      <span className="dl-position">
        {start}–{end - 1} {total !== null && `of ${total.toLocaleString()}`}
      </span>
      <IconButton
        label="Next batch"
        icon={ChevronRight}
        disabled={end === total}
        onClick={() => editor.sample({ start: end })}
      />
      {picked.length > 0 ? (
        <button
          type="button"
          className="dl-button"
          onClick={() => editor.sample({ picked: [], start: 0 })}
        >
          From the audit <X />
        </button>
      ) : (
        <TextBox
          label="Go to"
          className="dl-jump"
          placeholder="Go to index or file"
          value=""
          onCommit={(query) => enter("jump", { query })}
        />
      )}
      <span className="dl-spacer" />
      {setting("size", "Batch size")}
      {setting("epoch", "Epoch")}
      {setting("seed", "Seed")}
      <IconButton
        label="Re-roll"
        icon={Dices}
        onClick={() => editor.sample({ seed: view.sampling.seed + 1 })}
      />
    </footer>
  );
}
