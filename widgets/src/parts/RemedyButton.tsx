import { useEditor } from "../editor";
import type { Remedy } from "../types";

/** The one step that mends a mistake. */
export function RemedyButton({ remedy }: { remedy: Remedy | null | undefined }) {
  const editor = useEditor();
  return (
    remedy && (
      <button type="button" className="dl-button nodrag" onClick={() => editor.mend(remedy)}>
        {remedy.text}
      </button>
    )
  );
}
