import { Copy, Download, SquarePlus } from "lucide-react";
import { Prism } from "prism-react-renderer";
import { createElement, Fragment, type ReactNode, useMemo, useState } from "react";
import { useEditor, useEditorState } from "../editor";
import { useAnswer } from "../parts/hooks";

const KINDS = { code: "dali_lab code", module: "Exported module" };

export function CodePane() {
  const editor = useEditor();
  const [kind, setKind] = useState<keyof typeof KINDS>("code");
  const revision = useEditorState((state) => state.view?.revision);
  const { result: code = "", error, fresh } = useAnswer<string>("code", { kind }, revision);
  const coloured = useMemo(() => spans(Prism.tokenize(code, Prism.languages.python ?? {})), [code]);
  const stale = !fresh || !!error;
  const insertable = document.body.dataset.daliLabExtension && editor.root.closest(".jp-Notebook");

  const copy = async () => {
    try {
      await navigator.clipboard.writeText(code);
      editor.notify("Copied");
    } catch {
      // A page served over plain HTTP has no clipboard to write to.
      getSelection()?.selectAllChildren(editor.root.querySelector(".dl-code") ?? editor.root);
      editor.notify("Press Ctrl+C to copy the selected code.");
    }
  };
  const action = (text: string, Icon: typeof Copy, onClick: () => void) => (
    <button type="button" className="dl-button" disabled={stale} onClick={onClick}>
      <Icon /> {text}
    </button>
  );

  return (
    <>
      <div className="dl-pane-bar">
        <div className="dl-chips dl-spacer">
          {(["code", "module"] as const).map((each) => (
            <button
              key={each}
              type="button"
              aria-pressed={each === kind}
              onClick={() => setKind(each)}
            >
              {KINDS[each]}
            </button>
          ))}
        </div>
        {insertable &&
          kind === "code" &&
          action("Insert as cell", SquarePlus, () => editor.announce("cell", {}))}
        {action("Copy", Copy, copy)}
        {action("Save", Download, () => editor.set({ dialog: { kind: "save", what: kind } }))}
      </div>
      {error && <div className="dl-failure">{error}</div>}
      <pre className="dl-scroll dl-code" data-stale={stale}>
        {coloured}
      </pre>
    </>
  );
}

type Stream = ReturnType<typeof Prism.tokenize>;

function spans(stream: Stream | Stream[number]): ReactNode {
  if (typeof stream === "string") return stream;
  if (Array.isArray(stream)) return createElement(Fragment, null, ...stream.map(spans));
  return <span data-token={stream.type}>{spans(stream.content)}</span>;
}
