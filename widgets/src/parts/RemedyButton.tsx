import { useEditor } from "../editor";
import type { Remedy } from "../types";

interface Props {
  remedy: Remedy | null | undefined;
  onMended?(): void;
}

/** The one step that mends a mistake. */
export function RemedyButton({ remedy, onMended }: Props) {
  const editor = useEditor();
  return (
    remedy && (
      <button
        type="button"
        className="dl-button nodrag"
        onClick={() => editor.mend(remedy).then(onMended)}
      >
        {remedy.text}
      </button>
    )
  );
}
