/** What became of a sample's objects. */

import type { Account } from "../types";
import type { Ids } from "./Overlays";

export const lostIds = (account?: Account | null) => account?.lost.flatMap(({ ids }) => ids) ?? [];

/** Each number stays on a line with its word. */
export function Counts({ account }: { account: Account }) {
  const { entered, gained, left } = account;
  const lost = lostIds(account).length;
  if (!gained && !lost) {
    return <div className="dl-counts">{left === 1 ? "1 object" : `${left} objects`}</div>;
  }
  return (
    <div className="dl-counts">
      <span>{entered} in</span> {gained > 0 && <span>+ {gained} gained</span>}{" "}
      <span>= {left} out</span> {lost > 0 && <b>+ {lost} lost</b>}
    </div>
  );
}

interface Props {
  account?: Account | null;
  onLight?(ids: Ids): void;
}

export function Losses({ account, onLight }: Props) {
  return (
    <div className="dl-losses">
      {account?.lost.map(({ name, reason, ids }) => (
        <span
          key={`${name} ${reason}`}
          className="dl-lost"
          onPointerEnter={() => onLight?.(ids)}
          onPointerLeave={() => onLight?.([])}
        >
          {ids.length > 1 && `${ids.length} × `}
          {name} {reason}
        </span>
      ))}
    </div>
  );
}
