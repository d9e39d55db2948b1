import { Pin } from "lucide-react";
import { useEffect } from "react";
import { useEditor, useEditorState } from "../editor";
import type { Versus } from "../types";
import { Gallery } from "./Gallery";
import { selectCardOf } from "./selecting";

/** The outputs of a pinned graph, A, beside those of the graph on the canvas, B. */
export function BaselinePane() {
  const editor = useEditor();
  const baseline = useEditorState((state) => state.baseline);
  const versus = useEditorState((state) => state.versus);
  const stamp = useEditorState((state) => state.view?.stamp);
  useEffect(() => {
    if (baseline && stamp) editor.run("compare_baseline", { stamp });
  }, [editor, baseline, stamp]);

  const button = (text: string, act: () => unknown) => (
    <button type="button" className="dl-link" onClick={act}>
      {text}
    </button>
  );
  const pin = (on: boolean) => () => editor.run("pin_baseline", { on });
  if (!baseline) {
    return (
      <div className="dl-placeholder">
        <p>Keep this graph as A, go on editing it as B, and see both on the same samples.</p>
        <button type="button" className="dl-button" onClick={pin(true)}>
          <Pin /> Pin as A
        </button>
      </div>
    );
  }
  const auditBoth = () => {
    editor.show("Audit");
    editor.run("audit", { count: Number(editor.get().auditCount) });
  };
  const fresh = versus?.stamp === stamp && versus?.number === baseline;
  return (
    <>
      <div className="dl-baseline-bar">
        <span className="dl-muted dl-spacer dl-clip">A is pinned, and B is on the canvas.</span>
        {button("Audit both", auditBoth)}
        {button("Go back to A", () => editor.run("restore_baseline"))}
        {button("Pin B as A", pin(true))}
        {button("Unpin", pin(false))}
      </div>
      {versus && <Differences versus={versus} />}
      <div className="dl-batch" data-status={fresh ? "fresh" : "updating"} aria-busy={!fresh}>
        {versus?.error && <p className="dl-placeholder dl-error">{versus.error}</p>}
        {!!versus?.samples.length && (
          <Gallery pictures={versus} kind="versus" version={[versus.stamp, versus.number]} />
        )}
      </div>
    </>
  );
}

function Differences({ versus }: { versus: Versus }) {
  const editor = useEditor();
  return (
    <div className="dl-differences">
      {!versus.differences.length && <span className="dl-muted">A and B are the same.</span>}
      {versus.differences.map(([node, change]) => (
        <button key={`${node} ${change}`} type="button" onClick={() => selectCardOf(editor, node)}>
          <b>{node}</b> {change}
        </button>
      ))}
      {versus.otherData && (
        <span className="dl-outdated">The data differs, so samples are paired by file name.</span>
      )}
    </div>
  );
}
