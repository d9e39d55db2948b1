/** What the extension needs of the editor widget, which is a bundle of its own. */

export interface Editor {
  /** Shows a failure to the user, and then gives undefined. */
  run<Result = null>(command: string, args?: object): Promise<Result | undefined>;
  set(state: { dialog: { kind: "save"; what: "module" } }): void;
}

export function editorIn(node: HTMLElement): Editor | undefined {
  return node.querySelector<HTMLElement & { daliLab?: Editor }>(".dl-lab")?.daliLab;
}

/** The editor announces a "document" when its file's text changes, and a "cell" to insert. */
export function onAnnounce(
  target: EventTarget,
  kind: "document" | "cell",
  listener: (text: string, from: Node) => void,
) {
  target.addEventListener(`dali-lab:${kind}`, (event) =>
    listener((event as CustomEvent<string>).detail, event.target as Node),
  );
}
