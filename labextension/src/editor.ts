/** What the extension needs of the editor widget, which is a bundle of its own. */

export interface Editor {
  /** Shows a failure to the user, and then gives undefined. */
  run<Result = null>(command: string, args?: object): Promise<Result | undefined>;
  /** Resolves once the kernel has answered every edit. */
  answered(): Promise<void>;
  disconnect(): void;
  notify(text: string): void;
  get(): { connected: boolean; home: { draft: string } | null };
  set(state: { dialog: { kind: "save"; what: "module" } }): void;
}

export function editorsIn(node: HTMLElement): Editor[] {
  const roots = node.querySelectorAll<HTMLElement & { daliLab?: Editor }>(".dl-lab");
  return Array.from(roots).flatMap((root) => root.daliLab ?? []);
}

interface Announcements {
  /** The file's text has changed. */
  document: { text: string; save: boolean };
  /** The user asks for a cell that builds the graph. */
  cell: object;
  /** The user asks for a kernel. */
  start: object;
}

export function onAnnounce<Kind extends keyof Announcements>(
  target: EventTarget,
  kind: Kind,
  listener: (detail: Announcements[Kind], from: Node) => void,
) {
  target.addEventListener(`dali-lab:${kind}`, (event) =>
    listener((event as CustomEvent).detail, event.target as Node),
  );
}
