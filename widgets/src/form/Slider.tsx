import { useRef, useState } from "react";
import { useNewestOnly } from "../parts/hooks";

interface Props {
  label: string;
  /** One value, or the two ends of a range. */
  values: number[];
  span: [number, number];
  whole: boolean;
  onSlide(values: number[], gesture: string): Promise<unknown>;
}

export function Slider({ label, values, span, whole, onSlide }: Props) {
  // While it is dragged it shows the mouse, not Python's echo, and its ends hold still.
  const [held, setHeld] = useState<{ values: number[]; span: [number, number] } | null>(null);
  const gesture = useRef("");
  const send = useNewestOnly((next: number[]) => onSlide(next, gesture.current));
  const [low, high] = held?.span ?? span;
  const shown = held?.values ?? values;
  const step = whole ? 1 : 10 ** Math.floor(Math.log10((high - low) / 50 || 1));
  const share = (value = low) => `${(100 * (value - low)) / (high - low || 1)}%`;

  const slide = async (end: number, value: number) => {
    const pushed = shown.map((other, i) => (i < end ? Math.min : Math.max)(other, value));
    const next = { values: pushed.with(end, value), span: [low, high] as [number, number] };
    setHeld(next);
    await send(next.values);
    setHeld((now) => (now === next ? null : now));
  };
  const begin = () => {
    gesture.current = Math.random().toString(36);
  };

  const names =
    shown.length === 1 ? [`${label} slider`] : [`${label} low slider`, `${label} high slider`];
  return (
    <div className="dl-slider" data-range={shown.length > 1}>
      <div>
        <i style={{ left: share(shown.at(-2)), right: `calc(100% - ${share(shown.at(-1))})` }} />
      </div>
      {names.map((name, end) => (
        <input
          key={name}
          type="range"
          aria-label={name}
          min={Math.floor(low / step) * step}
          max={high}
          step={step}
          value={shown[end]}
          onPointerDown={begin}
          onKeyDown={(event) => event.repeat || begin()}
          onChange={(event) => slide(end, event.target.valueAsNumber)}
        />
      ))}
    </div>
  );
}
