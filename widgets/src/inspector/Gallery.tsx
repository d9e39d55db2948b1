import { Pause, Play } from "lucide-react";
import { useEffect, useState } from "react";
import { useEditor, useEditorState } from "../editor";
import { useAnswer } from "../parts/hooks";
import { IconButton } from "../parts/IconButton";
import type { Column, Pictures } from "../types";
import { lostIds } from "./Account";
import type { Kind } from "./Cell";
import { Grid } from "./Grid";
import { Legend } from "./Legend";

const FRAME_MILLISECONDS = 60;

interface Props {
  pictures: Pictures;
  columns?: Column[];
  kind: Kind;
  /** It changes with the pictures. Null while Python does not hold their tensors. */
  version: unknown[] | null;
}

/** The samples with their legend. Of clips Python sends the first frame, and others on request. */
export function Gallery({ pictures, columns, kind, version }: Props) {
  const lengths = pictures.samples.map(({ after }) =>
    after && "frames" in after ? after.frames : 0,
  );
  const frames = Math.max(...lengths, 0);
  const frame = useEditorState((state) => Math.max(Math.min(state.frame, frames - 1), 0));
  const asked = frame && version ? { frame, versus: kind === "versus" } : null;
  const other = useAnswer<Pictures>("clip_frame", asked, version);
  const { samples, legend } = (frame && other.result) || pictures;
  const lost = kind === "compare" && samples.some(({ account }) => lostIds(account).length);
  return (
    <>
      <Grid {...{ samples, columns, kind }} />
      {frames > 1 && <ClipBar {...{ frame, frames }} shown={!frame || other.fresh} />}
      <Legend legend={legend} lost={lost} />
    </>
  );
}

/** Playing waits for each frame to be `shown`, so that none is skipped. */
function ClipBar({ frame, frames, shown }: { frame: number; frames: number; shown: boolean }) {
  const editor = useEditor();
  const [playing, setPlaying] = useState(false);
  useEffect(() => {
    if (!playing || !shown) return;
    const timer = setTimeout(() => editor.set({ frame: (frame + 1) % frames }), FRAME_MILLISECONDS);
    return () => clearTimeout(timer);
  }, [editor, playing, shown, frame, frames]);
  return (
    <div className="dl-clip-bar">
      <IconButton
        label={playing ? "Pause" : "Play"}
        icon={playing ? Pause : Play}
        onClick={() => setPlaying(!playing)}
      />
      <input
        type="range"
        aria-label="Frame"
        max={frames - 1}
        value={frame}
        onChange={(event) => {
          setPlaying(false);
          editor.set({ frame: Number(event.target.value) });
        }}
      />
      frame {frame} of 0–{frames - 1}
    </div>
  );
}
