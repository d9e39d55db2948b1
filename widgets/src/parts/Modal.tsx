import { X } from "lucide-react";
import { type ReactNode, type SubmitEvent, useEffect, useRef, useState } from "react";
import { useEditor } from "../editor";
import type { Remedy } from "../types";
import { IconButton } from "./IconButton";
import { RemedyButton } from "./RemedyButton";

interface Props {
  title: string;
  className?: string;
  children: ReactNode;
}

/** Covers the editor, and leaves the page around it alone. */
export function Modal({ title, className = "", children }: Props) {
  const editor = useEditor();
  const box = useRef<HTMLDivElement>(null);
  useEffect(() => box.current?.querySelector("input")?.select(), []);
  return (
    <div
      className="dl-backdrop"
      onPointerDown={(event) => event.target === event.currentTarget && editor.close()}
    >
      <div ref={box} role="dialog" aria-label={title} className={`dl-dialog ${className}`}>
        <header>
          <strong className="dl-clip">{title}</strong>
          <IconButton label="Close" icon={X} onClick={() => editor.close()} />
        </header>
        {children}
      </div>
    </div>
  );
}

type FormProps = Props & { verb: string; onSubmit(): Promise<unknown> };

/** Stays open, with the reason, if its action fails. */
export function FormDialog({ verb, onSubmit, children, ...rest }: FormProps) {
  const editor = useEditor();
  const [error, setError] = useState<{ message: string; remedy?: Remedy } | null>(null);
  const [working, setWorking] = useState(false);
  const submit = (event: SubmitEvent) => {
    event.preventDefault();
    setWorking(true);
    onSubmit()
      .then(() => editor.close(), setError)
      .finally(() => setWorking(false));
  };
  return (
    <Modal {...rest}>
      <form onSubmit={submit}>
        {children}
        {error && <p className="dl-error">{error.message}</p>}
        <footer>
          {working && <span className="dl-spinner" />}
          <RemedyButton remedy={error?.remedy} onMended={() => setError(null)} />
          <button type="button" className="dl-button" onClick={() => editor.close()}>
            Cancel
          </button>
          <button type="submit" className="dl-button dl-primary" disabled={working}>
            {verb}
          </button>
        </footer>
      </form>
    </Modal>
  );
}
