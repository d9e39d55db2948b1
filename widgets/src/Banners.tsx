/** What the user has to know about the safety of their work, and passing notices. */

import { X } from "lucide-react";
import { useEffect } from "react";
import { useEditor, useEditorState } from "./editor";
import { IconButton } from "./parts/IconButton";
import { RemedyButton } from "./parts/RemedyButton";

export function Banners() {
  const editor = useEditor();
  const home = useEditorState((state) => state.home);
  const connected = useEditorState((state) => state.connected);
  const untrusted = useEditorState((state) => state.graph?.untrusted) ?? [];
  const places = useEditorState((state) => state.graph?.untrustedData) ?? [];
  const [draft, ...older] = home?.drafts ?? [];
  const action = (text: string, command: string, args: object) => (
    <button type="button" className="dl-button" onClick={() => editor.run(command, args)}>
      {text}
    </button>
  );

  if (!connected) {
    if (!home?.document) {
      return <p className="dl-banner">The kernel has stopped. Run the cell again to carry on.</p>;
    }
    return (
      <p className="dl-banner">
        <span>The kernel has stopped. Your edits are kept, and can still be saved.</span>
        <button type="button" className="dl-button" onClick={() => editor.announce("start", {})}>
          Start a kernel
        </button>
      </p>
    );
  }
  return (
    <>
      {home?.gone && (
        <p className="dl-banner">
          <span>{home.file} has been moved or deleted. Until you save, edits go to a draft.</span>
          {action("Save it again", "resolve_conflict", { load: false })}
        </p>
      )}
      {home?.conflict && !home.gone && (
        <p className="dl-banner">
          <span>{home.file} has changed on disk. Edits are not saved to it until you choose.</span>
          {action("Load the file", "resolve_conflict", { load: true })}
          {action("Keep the canvas", "resolve_conflict", { load: false })}
        </p>
      )}
      {untrusted.length + places.length > 0 && (
        <p className="dl-banner">
          <span>
            {untrusted.length > 0 &&
              `This graph came with code for ${untrusted.map(({ op }) => op).join(", ")}, which does not run until you trust it. `}
            {places.length > 0 && `It uses ${places.join(", ")} only once you trust it.`}
          </span>
          {untrusted.some(({ taken }) => taken) && action("Use my own", "use_own_operators", {})}
          <button
            type="button"
            className="dl-button"
            onClick={() => editor.set({ dialog: { kind: "trust" } })}
          >
            {untrusted.length ? "Read the code" : "Review"}
          </button>
        </p>
      )}
      {home?.lastSeen.map((path) => (
        <p key={path} className="dl-banner">
          <span>The data is not where this file says. It was last seen at {path}.</span>
          {action("Use it", "use_data_at", { path })}
        </p>
      ))}
      {home?.fault && <p className="dl-banner">{home.fault}</p>}
      {draft && (
        <p className="dl-banner">
          <span>
            Canvas edits from {new Date(draft.time * 1000).toLocaleString()} are not in this graph.
            {older.length > 0 &&
              ` Discarding them offers the next of ${older.length} older drafts.`}
          </span>
          {action("Restore", "restore_draft", { draft: draft.id })}
          {action("Discard", "discard_draft", { draft: draft.id })}
        </p>
      )}
    </>
  );
}

export function Notice() {
  const editor = useEditor();
  const notice = useEditorState((state) => state.notice);
  useEffect(() => {
    const lasts = notice?.bad ? 15000 : 5000 + 60 * (notice?.text.length ?? 0);
    const timer = setTimeout(() => editor.set({ notice: null }), lasts);
    return () => clearTimeout(timer);
  }, [editor, notice]);
  return (
    notice && (
      <div className="dl-notice" role="status" data-bad={notice.bad}>
        <span>{notice.text}</span>
        <RemedyButton remedy={notice.remedy} />
        <IconButton label="Dismiss" icon={X} onClick={() => editor.set({ notice: null })} />
      </div>
    )
  );
}
