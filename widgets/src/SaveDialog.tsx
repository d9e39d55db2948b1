/** Writes the graph as a module, as a graph file or as code. */

import { useState } from "react";
import { useEditor } from "./editor";
import { useAnswer } from "./parts/hooks";
import { FormDialog } from "./parts/Modal";

const KINDS = {
  module: {
    title: "Export the pipeline",
    hint: "A short Python module, beside a copy of the runtime that lets it train without dali_lab.",
  },
  graph: { title: "Save the graph", hint: "For dl.load and dl.Lab." },
  code: { title: "Save the code", hint: "The code that builds this graph." },
};

type Kind = keyof typeof KINDS;
type Settings = { path: string; installed: boolean };
type Outcome = { note?: string; losses?: string[] };

export function SaveDialog({ what }: { what: Kind }) {
  const { result } = useAnswer<Settings>("write_settings", { kind: what });
  return result && <SaveForm kind={what} last={result} />;
}

function SaveForm({ kind, last }: { kind: Kind; last: Settings }) {
  const editor = useEditor();
  const [settings, setSettings] = useState(last);
  const [losses, setLosses] = useState<string[]>([]);
  const [replacing, setReplacing] = useState(false);
  const ask = (about: string[]) => {
    setLosses(about);
    setReplacing(false);
  };
  const change = (part: Partial<Settings>) => {
    setSettings({ ...settings, ...part });
    ask([]);
  };
  const write = async () => {
    editor.set({ notice: null });
    const accepted = replacing ? losses : [];
    const outcome = await editor.request<Outcome>("write", { kind, ...settings, accepted });
    if (outcome.note) return editor.notify(outcome.note);
    ask(outcome.losses ?? []);
    throw new Error("Nothing was written. Choose another name, or tick the box.");
  };

  return (
    <FormDialog title={KINDS[kind].title} verb="Write" onSubmit={write}>
      <p className="dl-muted">{KINDS[kind].hint}</p>
      <label>
        File
        <input
          required
          value={settings.path}
          onChange={(event) => change({ path: event.target.value })}
        />
      </label>
      {kind === "module" && (
        <label className="dl-flag">
          <input
            type="checkbox"
            checked={settings.installed}
            onChange={(event) => change({ installed: event.target.checked })}
          />
          Import the runtime from dali_lab, and write no copy of it
        </label>
      )}
      {losses.length > 0 && (
        <div className="dl-warning">
          {losses.map((loss) => (
            <p key={loss}>{loss}</p>
          ))}
          <label className="dl-flag">
            <input
              type="checkbox"
              checked={replacing}
              onChange={(event) => setReplacing(event.target.checked)}
            />
            Replace it
          </label>
        </div>
      )}
    </FormDialog>
  );
}
