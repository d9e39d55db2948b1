import { type PointerEvent, useEffect, useRef, useState } from "react";
import { useEditorState } from "../editor";
import { useAnswer, useSize } from "../parts/hooks";
import { Modal } from "../parts/Modal";
import type { FullPicture, PictureScene, Zoomed } from "../types";
import { Legend } from "./Legend";
import { Picture } from "./SceneView";

/** Screen pixels for each of the image's. Layouts past some 30,000 pixels get slow. */
const mostZoom = (scene: PictureScene) => Math.min(48, 30000 / Math.max(scene.width, scene.height));

/** One sample at full resolution, with the tensor's own values and the classes under the mouse. */
export function Zoom({ index, before, partner, frame }: Zoomed) {
  const versus = useEditorState((state) => state.tab === "A/B");
  const batch = useEditorState((state) => state.batch);
  const stamp = useEditorState((state) => (versus ? state.versus : batch)?.stamp);
  const held = useEditorState((state) => state.held) || versus;
  const asked = { index, before, partner, frame, versus };
  const version = [stamp, batch?.node];
  const { result, error } = useAnswer<FullPicture>("full_picture", held ? asked : null, version);
  const side = partner === undefined ? (before ? "before" : "at") : `as a partner of ${index} at`;
  const place = versus ? `in ${before ? "A" : "B"}` : `${side} ${batch?.node}`;
  return (
    <Modal title={result ? `${result.index} ${result.file} ${place}` : place} className="dl-zoom">
      {error ? <p className="dl-error">{error}</p> : result && <Stage {...result} asked={asked} />}
    </Modal>
  );
}

function Stage({ scene, caption, legend, asked }: FullPicture & { asked: Zoomed }) {
  const [sizeRef, size] = useSize<HTMLDivElement>();
  const stage = useRef<HTMLDivElement>(null);
  const [moved, setMoved] = useState<{ x: number; y: number; zoom: number } | null>(null);
  const [pixel, setPixel] = useState<{ x: number; y: number } | null>(null);
  const under = useAnswer<{ values: string[]; classes: string[] }>(
    "pixel",
    pixel && { ...asked, ...pixel },
  );
  const { values = [], classes = [] } = (under.fresh && under.result) || {};
  const centred = (zoom: number) => ({
    x: (size.width - scene.width * zoom) / 2,
    y: (size.height - scene.height * zoom) / 2,
    zoom,
  });
  const fit = Math.min(size.width / scene.width, size.height / scene.height);
  const { x, y, zoom } = moved ?? centred(fit);

  useEffect(() => {
    const onWheel = (event: WheelEvent) => {
      event.preventDefault(); // which React's own, passive listener cannot
      const { left, top } = (event.currentTarget as Element).getBoundingClientRect();
      const [atX, atY] = [event.clientX - left, event.clientY - top];
      const wanted = zoom * 2 ** (-event.deltaY / 300);
      const by = Math.min(Math.max(wanted, fit / 2), Math.max(mostZoom(scene), fit)) / zoom;
      setMoved({ x: atX - (atX - x) * by, y: atY - (atY - y) * by, zoom: zoom * by });
    };
    const life = new AbortController();
    stage.current?.addEventListener("wheel", onWheel, { passive: false, signal: life.signal });
    return () => life.abort();
  }, [scene, x, y, zoom, fit]);

  const onPointerMove = (event: PointerEvent) => {
    if (event.buttons) return setMoved({ x: x + event.movementX, y: y + event.movementY, zoom });
    const { left, top } = event.currentTarget.getBoundingClientRect();
    const column = Math.floor((event.clientX - left - x) / zoom);
    const row = Math.floor((event.clientY - top - y) / zoom);
    const inside = column >= 0 && row >= 0 && column < scene.width && row < scene.height;
    setPixel(inside ? { x: column, y: row } : null);
  };

  const box = { left: x, top: y, width: scene.width * zoom, height: scene.height * zoom };
  return (
    <>
      <div ref={sizeRef} className="dl-stage">
        <div ref={stage} onPointerMove={onPointerMove}>
          <div className="dl-frame" data-enlarged={zoom > 2} style={box}>
            <Picture scene={scene} />
          </div>
        </div>
      </div>
      {caption && <p className="dl-caption">{caption}</p>}
      <Legend legend={legend} />
      <footer>
        <output>
          {pixel
            ? `x ${pixel.x}, y ${pixel.y}: ${values.join(", ")}`
            : `${scene.height}x${scene.width}. Scroll to zoom, and drag to pan.`}
        </output>
        <b className="dl-spacer dl-clip">{pixel && classes.join(", ")}</b>
        <span className="dl-muted">{Math.round(zoom * 100)}%</span>
        <button type="button" className="dl-button" onClick={() => setMoved(centred(1))}>
          1:1
        </button>
        <button type="button" className="dl-button" onClick={() => setMoved(null)}>
          Fit
        </button>
      </footer>
    </>
  );
}
