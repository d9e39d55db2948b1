import type { Pictures } from "../types";

const MOST_SHOWN = 30;

/** The colour of each class in view, the most frequent first. */
export function Legend({ legend, lost }: Pick<Pictures, "legend"> & { lost?: boolean }) {
  if (!legend.length) return null;
  return (
    <div className="dl-legend">
      {lost && (
        <span>
          <i data-lost /> lost
        </span>
      )}
      {legend.slice(0, MOST_SHOWN).map(([name, colour]) => (
        <span key={`${colour} ${name}`}>
          {colour ? <i style={{ background: colour }} /> : <i data-ignored />} {name}
        </span>
      ))}
      {legend.length > MOST_SHOWN && <span>and {legend.length - MOST_SHOWN} more</span>}
    </div>
  );
}
