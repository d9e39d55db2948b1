import { useLayoutEffect, useRef } from "react";
import { useEditorState } from "../editor";
import type { Bytes, PictureScene, Scene, Tensor } from "../types";
import { type Marks, Overlays } from "./Overlays";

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
    </div>
  );
}

/** The old pixels stay until the new ones are decoded, so nothing flickers. */
function Bitmap({ bytes, className }: { bytes: Bytes; className: string }) {
  const ref = useRef<HTMLCanvasElement>(null);
  useLayoutEffect(() => {
    let wanted = true;
    createImageBitmap(new Blob([bytes])).then((bitmap) => {
      const canvas = ref.current;
      if (wanted && canvas) {
        Object.assign(canvas, { width: bitmap.width, height: bitmap.height });
        canvas.getContext("2d")?.drawImage(bitmap, 0, 0);
        canvas.ariaBusy = "false";
      }
      bitmap.close();
    });
    if (ref.current) ref.current.ariaBusy = "true";
    return () => {
      wanted = false;
    };
  }, [bytes]);
  return <canvas ref={ref} className={className} />;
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
