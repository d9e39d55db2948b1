import { Play } from "lucide-react";
import { type SubmitEvent, useEffect, useRef, useState } from "react";
import { useEditor, useEditorState } from "../editor";
import type { Audit } from "../types";
import { embed } from "./bokeh";

export function AuditPane() {
  const editor = useEditor();
  const audit = useEditorState((state) => state.audit);
  const auditing = useEditorState((state) => state.auditing);
  const { done, total } = useEditorState((state) => state.progress);
  const stale = useEditorState((state) => state.view?.revision !== audit?.revision);
  const [count, setCount] = useState("500");
  const start = (event: SubmitEvent) => {
    event.preventDefault();
    editor.run("audit", { count: Number(count) });
  };

  return (
    <>
      <form className="dl-pane-bar" onSubmit={start}>
        {auditing ? (
          <>
            <progress value={done} max={total} />
            {done.toLocaleString()} of {total.toLocaleString()}
            <button type="button" className="dl-button" onClick={() => editor.run("cancel_audit")}>
              Cancel
            </button>
          </>
        ) : (
          <>
            <button type="submit" className="dl-button">
              <Play /> Run audit
            </button>
            <label className="dl-setting">
              on up to
              <input
                type="number"
                aria-label="Samples to audit"
                required
                min={1}
                value={count}
                onChange={(event) => setCount(event.target.value)}
              />
              samples
            </label>
          </>
        )}
        <span className="dl-spacer" />
        {audit && (
          <span className={stale ? "dl-lost" : "dl-muted dl-clip"}>
            {stale
              ? "Stale: the graph has changed"
              : "Click or drag over bars to see their samples"}
          </span>
        )}
      </form>
      {audit ? (
        <Findings audit={audit} stale={stale} />
      ) : (
        <p className="dl-placeholder">
          An audit runs the graph over many samples, and shows what was drawn, which objects were
          lost or clipped and where, and how much of each image is fill.
        </p>
      )}
    </>
  );
}

function Findings({ audit, stale }: { audit: Audit; stale: boolean }) {
  const editor = useEditor();
  const target = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (!target.current) return;
    const show = (picked: number[]) => {
      editor.sample({ picked, start: 0, seed: audit.seed, epoch: audit.epoch });
      editor.show("Compare");
    };
    const drawing = embed(editor, audit.plots, target.current, show).catch((error) => {
      editor.notify(error.message, true);
    });
    return () => {
      drawing.then((remove) => remove?.());
    };
  }, [editor, audit]);

  return (
    <div className="dl-scroll dl-audit" data-stale={stale}>
      <header>
        {Object.entries(audit.headlines).map(([name, value]) => (
          <div key={name} data-name={name}>
            <small>{name}</small>
            <strong>{value}</strong>
          </div>
        ))}
      </header>
      <div ref={target} />
    </div>
  );
}
