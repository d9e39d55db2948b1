/** Commands to Python, and its replies and news. */

import type { AnyModel } from "@anywidget/types";
import type { News, Remedy } from "./types";

export type Request = <Result = null>(command: string, args?: object) => Promise<Result>;

export interface Link {
  request: Request;
  listen(listener: (news: News) => void): void;
}

type Reply = { kind: "reply"; id: string; result?: unknown; error?: string; remedy?: Remedy };

export function connect(model: AnyModel, signal: AbortSignal): Link {
  // Every view of a widget hears every reply.
  const prefix = Math.random().toString(36).slice(2);
  const waiting = new Map<string, (reply: Reply) => void>();
  const listeners: ((news: News) => void)[] = [];
  const tell = (news: News) => {
    for (const listener of listeners) listener(news);
  };
  let count = 0;

  const receive = (content: unknown, buffers: DataView[]) => {
    const { messages } = unpacked(content, buffers) as { messages: (Reply | News)[] };
    for (const message of messages) {
      if (message.kind !== "reply") {
        tell(message);
      } else {
        waiting.get(message.id)?.(message);
        waiting.delete(message.id);
      }
    }
  };
  const hangUp = () => tell({ kind: "disconnected" });
  model.on("msg:custom", receive);
  model.on("comm_live_update", hangUp);
  signal.addEventListener("abort", () => {
    model.off("msg:custom", receive);
    model.off("comm_live_update", hangUp);
  });

  return {
    listen: (listener) => listeners.push(listener),
    request: <Result>(command: string, args = {}) =>
      new Promise<Result>((resolve, reject) => {
        const id = `${prefix}-${count++}`;
        waiting.set(id, (reply) =>
          reply.error
            ? reject(Object.assign(new Error(reply.error), { remedy: reply.remedy }))
            : resolve(reply.result as Result),
        );
        model.send({ id, command, args });
      }),
  };
}

function unpacked(content: unknown, buffers: DataView[]): unknown {
  if (Array.isArray(content)) return content.map((item) => unpacked(item, buffers));
  if (content === null || typeof content !== "object") return content;
  const view = "$buffer" in content && buffers[content.$buffer as number];
  if (view) return new Uint8Array(view.buffer, view.byteOffset, view.byteLength).slice();
  return Object.fromEntries(Object.entries(content).map(([k, v]) => [k, unpacked(v, buffers)]));
}
