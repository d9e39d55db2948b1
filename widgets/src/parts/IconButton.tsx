import type { LucideIcon } from "lucide-react";
import type { ComponentProps } from "react";

type Props = ComponentProps<"button"> & { label: string; icon: LucideIcon };

export function IconButton({ label, icon: Icon, className = "", ...rest }: Props) {
  return (
    <button
      type="button"
      className={`dl-icon ${className}`}
      aria-label={label}
      title={label}
      {...rest}
    >
      <Icon />
    </button>
  );
}
