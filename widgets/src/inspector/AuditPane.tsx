import { Play } from "lucide-react";
import { type SubmitEvent, useEffect, useRef } from "react";
import { useEditor, useEditorState } from "../editor";
import type { State } from "../state";
import type { Audit } from "../types";
import { embed, type Picked } from "./bokeh";
import { selectCardOf } from "./selecting";

export function AuditPane() {
  const editor = useEditor();
  const audit = useEditorState((state) => state.audit);
  const auditing = useEditorState((state) => state.auditing);
  const { done, total } = useEditorState((state) => state.progress);
  const stale = useEditorState(whyStale);
  const count = useEditorState((state) => state.auditCount);
  useEffect(() => {
    if (!editor.get().audit) editor.run("recall_audit");
  }, [editor]);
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
                onChange={(event) => editor.set({ auditCount: event.target.value })}
              />
              samples
            </label>
          </>
        )}
        <span className="dl-spacer" />
        {audit && (
          <span className={stale ? "dl-outdated" : "dl-muted dl-clip"}>
            Seed {audit.seed}, epoch {audit.epoch}.{" "}
            {stale ? `Stale: ${stale}` : "Click or drag over bars to see their samples"}
          </span>
        )}
      </form>
      {audit ? (
        <Findings audit={audit} stale={!!stale} />
      ) : (
        <p className="dl-placeholder">
          An audit runs the graph over many samples, and shows what was drawn, which objects were
          lost or clipped and where, and how much of each image is fill.
        </p>
      )}
    </>
  );
}

function whyStale({ audit, view, baseline }: State): string | null {
  if (!audit || !view) return null;
  if (view.revision !== audit.revision) return "the graph has changed";
  if (audit.baseline && audit.baseline !== baseline) return "A has changed";
  const { seed, epoch } = view.sampling;
  return seed === audit.seed && epoch === audit.epoch ? null : "the draws have changed";
}

function Findings({ audit, stale }: { audit: Audit; stale: boolean }) {
  const editor = useEditor();
  const target = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const element = target.current;
    if (!element) return;
    element.ariaBusy = "true";
    const show = ({ samples, node, ofBaseline }: Picked) => {
      if (!samples.length) return editor.notify("B's data has none of these samples.");
      editor.sample({ picked: samples, start: 0, seed: audit.seed, epoch: audit.epoch });
      if (!ofBaseline) selectCardOf(editor, node);
      editor.show(ofBaseline ? "A/B" : "Compare");
    };
    const drawing = embed(editor, audit.plots, element, show).catch((error) => {
      editor.notify(error.message, true);
    });
    drawing.then(() => element.setAttribute("aria-busy", "false"));
    return () => {
      drawing.then((remove) => remove?.());
    };
  }, [editor, audit]);

  return (
    <div className="dl-scroll dl-audit" data-stale={stale}>
      <header>
        {audit.headlines.map(({ name, value, baseline, change }) => (
          <div key={name} data-name={name}>
            <small>{baseline ? `B: ${name}` : name}</small>
            <strong>{value}</strong>
            {baseline && (
              <small>
                A: {baseline} <b>{change}</b>
              </small>
            )}
          </div>
        ))}
      </header>
      <div ref={target} />
    </div>
  );
}
