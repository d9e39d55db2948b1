import { Lightbulb, Play } from "lucide-react";
import { type SubmitEvent, useEffect, useState } from "react";
import { useEditor, useEditorState } from "../editor";
import type { Profile } from "../types";
import { selectCardOf } from "./selecting";

export function ProfilePane() {
  const editor = useEditor();
  const profile = useEditorState((state) => state.profile);
  const profiling = useEditorState((state) => state.profiling);
  const stale = useEditorState((state) => state.view?.revision !== profile?.revision);
  const [settings, setSettings] = useState({ "Batch of": "16", Threads: "4" });
  useEffect(() => {
    if (!editor.get().profile) editor.run("recall_profile");
  }, [editor]);
  const start = (event: SubmitEvent) => {
    event.preventDefault();
    const [batch_size, num_threads] = Object.values(settings).map(Number);
    editor.run("profile", { batch_size, num_threads });
  };

  return (
    <>
      <form className="dl-pane-bar" onSubmit={start}>
        <button type="submit" className="dl-button" disabled={profiling}>
          <Play /> {profiling ? "Measuring…" : "Measure"}
        </button>
        {Object.entries(settings).map(([name, value]) => (
          <label key={name} className="dl-setting">
            {name}
            <input
              type="number"
              required
              min={1}
              max={1024}
              value={value}
              onChange={(event) => setSettings({ ...settings, [name]: event.target.value })}
            />
          </label>
        ))}
        <span className="dl-spacer" />
        {profile && stale && <span className="dl-outdated">Stale: the graph has changed</span>}
      </form>
      {profile ? (
        <Shares profile={profile} stale={stale} />
      ) : (
        <p className="dl-placeholder">
          A profile gives the export's samples a second on this machine and each node's share of the
          time, and points at the usual reasons for a slow pipeline.
        </p>
      )}
    </>
  );
}

function Shares({ profile, stale }: { profile: Profile; stale: boolean }) {
  const editor = useEditor();
  return (
    <div className="dl-scroll dl-profile" data-stale={stale}>
      <header>
        <strong>{Math.round(profile.speed).toLocaleString()}</strong> samples a second on the{" "}
        {profile.device.toUpperCase()}
      </header>
      {profile.advice.map((text) => (
        <p key={text} className="dl-advice">
          <Lightbulb /> {text}
        </p>
      ))}
      {profile.shares.map(([name, share, nodes]) => (
        <button
          key={name}
          type="button"
          data-name={name}
          onClick={() => selectCardOf(editor, nodes[0])}
        >
          <span>{name}</span>
          <b>{Math.round(100 * share)}%</b>
          <i style={{ width: `${100 * share}%` }} />
        </button>
      ))}
      <p className="dl-muted">
        Nodes that make their pixels together share a bar. Small shares are noise.
      </p>
    </div>
  );
}
