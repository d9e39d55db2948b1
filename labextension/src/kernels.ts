/** Notices when a kernel ends or is replaced, whoever asked for that. */

import type { JupyterFrontEnd } from "@jupyterlab/application";
import type { ISessionContext } from "@jupyterlab/apputils";
import type { IMainMenu } from "@jupyterlab/mainmenu";

const ASKING_MILLISECONDS = 1000;

export function onKernelEnd(session: ISessionContext, listener: () => void) {
  session.iopubMessage.connect((_, { header }) => {
    if (header.msg_type === "shutdown_reply") listener();
  });
  session.statusChanged.connect((_, status) => {
    if (status === "dead" || status.endsWith("restarting")) listener();
  });
  session.sessionChanged.connect((_, { newValue }) => newValue || listener());
}

/**
 * A restart from another tab or from the server's API changes no status here. But each kernel
 * process puts a session id of its own on its replies, so a kernel that has ended is asked again
 * until a new id answers.
 */
export function onNewKernel(session: ISessionContext, known: string, listener: () => void) {
  let [current, ended] = [known, !known];
  const ask = async () => {
    const kernel = session.session?.kernel;
    const reply = await kernel?.requestKernelInfo().catch(() => undefined);
    if (!reply || reply.header.session === current) return;
    [current, ended] = [reply.header.session, false];
    listener();
  };
  onKernelEnd(session, () => {
    ended = true;
  });
  session.kernelChanged.connect(() => {
    ended = true;
  });
  const timer = setInterval(() => ended && ask(), ASKING_MILLISECONDS);
  session.disposed.connect(() => clearInterval(timer));
}

/**
 * Gives the session a new kernel. A restart would use the folder that the old one started in, and
 * fails for good once that has been moved.
 */
export async function renewKernel(session: ISessionContext) {
  const name = session.session?.kernel?.name;
  // The server may have ended the session already, or be doing so now.
  await session.shutdown().catch(() => session.sessionManager.refreshRunning());
  await (name ? session.changeKernel({ name }) : session.startKernel());
}

/** Lets the Kernel menu work on the session that `current` gives, when it gives one. */
export function addKernelCommands(
  { commands }: JupyterFrontEnd,
  menu: IMainMenu,
  current: () => ISessionContext | undefined,
) {
  const actions = {
    interruptKernel: ["Interrupt Kernel", (on) => on.session?.kernel?.interrupt()],
    restartKernel: ["Restart Kernel", renewKernel],
    reconnectToKernel: [
      "Reconnect to Kernel",
      (on) => on.session?.kernel?.reconnect() ?? on.startKernel(),
    ],
    shutdownKernel: ["Shut Down Kernel", (on) => on.shutdown()],
  } satisfies Record<string, [string, (on: ISessionContext) => unknown]>;
  const isEnabled = () => !!current();
  for (const [name, [label, act]] of Object.entries(actions)) {
    const id = `dali-lab:${name}`;
    const execute = () => {
      const session = current();
      return session && act(session);
    };
    commands.addCommand(id, { label, isEnabled, execute });
    menu.kernelMenu.kernelUsers[name as keyof typeof actions].add({ id, isEnabled });
  }
}
