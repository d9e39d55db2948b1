import { type ComponentProps, useState } from "react";

type Props = Omit<ComponentProps<"input">, "value"> & {
  value: string;
  label: string;
  onCommit(text: string): unknown;
};

/** Hands its text over on Enter or on leaving, and shows it until the answer is in. */
export function TextBox({ value, label, onCommit, ...rest }: Props) {
  const [draft, setDraft] = useState<{ text: string; sent: boolean } | null>(null);
  const commit = async () => {
    if (!draft || draft.sent) return;
    const sent = { ...draft, sent: true };
    setDraft(sent);
    if (draft.text !== value) await onCommit(draft.text);
    setDraft((now) => (now === sent ? null : now));
  };
  return (
    <input
      aria-label={label}
      spellCheck={false}
      value={draft?.text ?? value}
      onChange={(event) => setDraft({ text: event.target.value, sent: false })}
      onBlur={commit}
      onKeyDown={(event) => {
        if (event.key === "Enter") commit();
        if (event.key === "Escape") setDraft(null);
      }}
      {...rest}
    />
  );
}
