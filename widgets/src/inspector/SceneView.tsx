import { useLayoutEffect, useRef } from "react";
import { useEditorState } from "../editor";
import type { Bytes, PictureScene, Scene, Tensor } from "../types";
import { type Marks, Overlays } from "./Overlays";

const CHUNK = 8192;

export function SceneView({ scene, ...marks }: { scene: Scene | null } & Marks) {
  if (!scene) return <div className="dl-frame dl-skipped">took another branch</div>;
  if ("values" in scene) {
    const shown = marks.small ? scene.values.slice(0, 1) : scene.values;
    return (
      <div className="dl-values">
        {shown.map((tensor) => (
          <TensorView key={tensor.name} tensor={tensor} titled={!marks.small} />
        ))}
      </div>
    );
  }
  return (
    <div className="dl-frame">
      <Picture scene={scene} {...marks} />
    </div>
  );
}

export function Picture({ scene, ...marks }: { scene: PictureScene } & Marks) {
  const masks = useEditorState((state) => state.overlays.masks);
  const ratio = scene.width / scene.height;
  return (
    <div
      className="dl-picture"
      style={{ aspectRatio: ratio, width: `min(100cqw, ${100 * ratio}cqh)` }}
    >
      <Bitmap bytes={scene.image} className="dl-pixels" />
      {masks && scene.regions && <Bitmap bytes={scene.regions} className="dl-regions" />}
      <Overlays scene={scene} {...marks} />
      {scene.stretched && (
        <span className="dl-stretched" title={`Black to white stands for ${scene.stretched}`}>
          stretched{!marks.small && `: ${scene.stretched}`}
        </span>
      )}
    </div>
  );
}

/**
 * The old pixels stay until the new ones are decoded, so nothing flickers. A canvas would be a
 * layer of its own, and so would each overlay above it, which is slow without a graphics card.
 */
function Bitmap({ bytes, className }: { bytes: Bytes; className: string }) {
  const ref = useRef<HTMLImageElement>(null);
  useLayoutEffect(() => {
    const image = ref.current;
    if (!image) return;
    image.ariaBusy = "true";
    image.src = dataUrl(bytes);
    image.onload = image.onerror = () => image.setAttribute("aria-busy", "false");
  }, [bytes]);
  return <img ref={ref} className={className} alt="" decoding="sync" draggable={false} />;
}

/** Unlike a blob's address, it needs no trip to the browser's main process. */
function dataUrl(bytes: Bytes): string {
  let text = "";
  for (let at = 0; at < bytes.length; at += CHUNK) {
    text += Reflect.apply(String.fromCharCode, null, bytes.subarray(at, at + CHUNK));
  }
  return `data:image/${bytes[0] === 0xff ? "jpeg" : "png"};base64,${btoa(text)}`;
}

function TensorView({ tensor, titled }: { tensor: Tensor; titled: boolean }) {
  const { name, text, range, rows, line, heat } = tensor;
  const ends = line ? [...new Float32Array(line.buffer)] : [];
  const points = ends.map((level, i) => `${Math.floor(i / 2)},${1 - level}`).join(" ");
  return (
    <figure>
      {titled && (
        <figcaption className="dl-clip">
          {name} {!rows && text} {range}
        </figcaption>
      )}
      {rows && <pre>{rows.map((row) => row.join("  ")).join("\n")}</pre>}
      {line && (
        <svg viewBox={`0 -0.05 ${ends.length / 2 - 1} 1.1`} preserveAspectRatio="none">
          <title>{range}</title>
          <polyline points={points} />
        </svg>
      )}
      {heat && <Bitmap bytes={heat} className="dl-heat" />}
    </figure>
  );
}
