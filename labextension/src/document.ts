/** A .dalilab file in a tab. JupyterLab owns the text, and a kernel of its own runs the editor. */

import { registerWidgetManager } from "@jupyter-widgets/jupyterlab-manager";
import { PageConfig } from "@jupyterlab/coreutils";
import { ABCWidgetFactory, type DocumentRegistry, DocumentWidget } from "@jupyterlab/docregistry";
import { OutputAreaModel, SimplifiedOutputArea } from "@jupyterlab/outputarea";
import type { IRenderMimeRegistry } from "@jupyterlab/rendermime";
import type { Contents } from "@jupyterlab/services";
import { editorsIn, onAnnounce } from "./editor";
import { onKernelEnd, onNewKernel, renewKernel } from "./kernels";

const MODULE = "__import__('importlib').import_module('dali_lab.ui.lab')";
/** A document's kernel ends with its tab, so the next one removes the drafts listed here. */
const DISCARDED = "dali-lab:discarded-drafts";
const MOST_DISCARDED = 50;
/** A kernel that hangs must not keep the edits that it did answer from being saved. */
const SAVE_PATIENCE_MILLISECONDS = 10000;

/** For each file that Save As has just written, the file that it is a copy of. */
const originals = new Map<string, string>();

const documents = new Set<GraphDocument>();
/** An editor that is opened again has to wait until the last one's kernel has ended. */
const endings = new WeakMap<DocumentRegistry.Context, Promise<unknown>>();

const discardedDrafts = (): string[] => JSON.parse(localStorage.getItem(DISCARDED) ?? "[]");

export class GraphDocument extends DocumentWidget<SimplifiedOutputArea> {
  /** The text that the editor is known to hold. */
  private known = "";

  constructor(
    context: DocumentRegistry.Context,
    rendermime: IRenderMimeRegistry,
    private readonly contents: Contents.IManager,
  ) {
    const model = new OutputAreaModel({ trusted: true });
    super({ context, content: new SimplifiedOutputArea({ model, rendermime }) });
    this.addClass("dl-document");
    this.toolbar.hide();
    this.content.node.style.overflow = "auto";
    const session = context.sessionContext;
    // A text editor that opened the file first has said that it wants no kernel.
    const wanted = { canStart: true, shouldStart: true, autoStartDefault: true };
    session.kernelPreference = { ...session.kernelPreference, ...wanted };
    documents.add(this);

    onAnnounce(this.node, "document", ({ text, save }) => {
      this.known = text;
      if (text === context.model.toString()) return;
      context.model.fromString(text);
      context.model.dirty = true;
      if (save) context.save();
    });
    onAnnounce(this.node, "start", () => renewKernel(session));
    this.extendSaving();
    this.start(rendermime).catch((error) => this.say(`The editor did not start: ${error}`));
  }

  get editor() {
    return editorsIn(this.node).at(0);
  }

  /** JupyterLab closes a tab with unsaved edits only when the user discards them. */
  override dispose() {
    if (!documents.delete(this)) return;
    if (this.context.model.dirty) this.discardDraft();
    // A tab with the file's text would keep the kernel, whose widgets cannot be shown again.
    const isLast = ![...documents].some((each) => each.context === this.context);
    if (isLast)
      endings.set(this.context, Promise.allSettled([this.context.sessionContext.shutdown()]));
    super.dispose();
  }

  /** A tab without edits of its own shows what something else has saved to its file. */
  protected override onAfterShow() {
    const { context, contents } = this;
    if (!this.editor || context.model.dirty) return;
    contents.get(context.path, { type: "file", format: "text" }).then(
      ({ content }) =>
        content === this.known || context.model.dirty ? undefined : context.revert(),
      () => undefined, // Saving says that the file has gone.
    );
  }

  /** Save As has written another document over this one's file. */
  private async takeCopy() {
    await this.context.revert();
    if (originals.has(this.context.localPath)) this.load();
  }

  private discardDraft() {
    const drafts = [...discardedDrafts(), this.editor?.get().home?.draft ?? []].flat();
    localStorage.setItem(DISCARDED, JSON.stringify(drafts.slice(-MOST_DISCARDED)));
  }

  /** A save waits for the edits that are on their way, and Save As notes what it copied. */
  private extendSaving() {
    const { context, contents } = this;
    const [save, saveAs] = [context.save.bind(context), context.saveAs.bind(context)];
    const noteCopy = (_: unknown, { type, newValue }: Contents.IChangedArgs) => {
      const path = contents.localPath(newValue?.path ?? "");
      const isCopy = type === "save" && path.endsWith(".dalilab") && path !== context.localPath;
      if (!isCopy) return;
      originals.set(path, context.localPath);
      [...documents].find((each) => each.context.localPath === path)?.takeCopy();
    };
    context.save = async () => {
      const patience = new Promise((done) => setTimeout(done, SAVE_PATIENCE_MILLISECONDS));
      await Promise.race([this.editor?.answered(), patience]);
      await save();
      this.tell("document_saved");
    };
    context.saveAs = () => {
      contents.fileChanged.connect(noteCopy);
      return saveAs().finally(() => contents.fileChanged.disconnect(noteCopy));
    };
  }

  private async start(rendermime: IRenderMimeRegistry) {
    const { context } = this;
    const session = context.sessionContext;
    this.say("Starting the editor…");
    await context.ready;
    await session.ready;
    await endings.get(context);
    if (!session.session && !this.isDisposed) await session.startKernel();
    await session.session?.kernel?.info;
    if (this.isDisposed) return;
    // The manager looks for saved widgets in the model's metadata, which only notebooks have.
    Object.assign(context.model, { getMetadata: () => undefined });
    const manager = registerWidgetManager(context as never, rendermime, [][Symbol.iterator]());
    this.disposed.connect(() => manager.dispose());

    context.model.contentChanged.connect(this.onText, this);
    context.pathChanged.connect(
      () => this.tell("move_document", { path: context.localPath }),
      this,
    );
    onKernelEnd(session, () => this.editor?.disconnect());
    onNewKernel(session, await this.launch(), () => {
      this.discardDraft(); // The next editor writes a draft of its own.
      if (!this.isDisposed) this.launch();
    });
  }

  /** Gives the session id of the kernel that it started the editor in. */
  private async launch(): Promise<string> {
    const { localPath: path, model, sessionContext } = this.context;
    const kernel = sessionContext.session?.kernel;
    if (!kernel) {
      this.say("The editor needs a kernel. Choose Restart Kernel in the Kernel menu.");
      return "";
    }
    this.known = model.toString();
    const settings = JSON.stringify({
      path,
      root: PageConfig.getOption("serverRoot"),
      unsaved: model.dirty,
      discarded: discardedDrafts(),
      copiedFrom: originals.get(path),
    });
    originals.delete(path);
    // JSON's strings are Python's too.
    const args = [this.known, settings].map((each) => JSON.stringify(each));
    const code = `${MODULE}.open_document(${args.join(", ")})`;
    this.content.future = kernel.requestExecute({ code, store_history: false }, false);
    const { content, header } = await this.content.future.done;
    if (content.status === "error") this.say(`${content.ename}: ${content.evalue}`);
    return header.session;
  }

  /** After "Reload from Disk", or an edit of the same file as text. */
  private onText() {
    if (this.context.model.toString() !== this.known) this.load();
  }

  private load() {
    const { localPath: path, model } = this.context;
    this.known = model.toString();
    if (!this.editor) return this.launch();
    this.tell("load_document", { text: this.known, copied_from: originals.get(path) });
    originals.delete(path);
  }

  private tell(command: string, args?: object) {
    if (this.editor?.get().connected) this.editor.run(command, args);
  }

  private say(text: string) {
    this.content.model.clear();
    this.content.model.add({ output_type: "stream", name: "stdout", text: `\n  ${text}` });
  }
}

export class GraphDocumentFactory extends ABCWidgetFactory<GraphDocument> {
  constructor(
    options: DocumentRegistry.IWidgetFactoryOptions<GraphDocument>,
    private readonly rendermime: IRenderMimeRegistry,
    private readonly contents: Contents.IManager,
  ) {
    super(options);
  }

  protected createNewWidget(context: DocumentRegistry.Context) {
    return new GraphDocument(context, this.rendermime.clone(), this.contents);
  }
}
