import { useCallback, useEffect, useRef, useState } from "react";
import { useEditor } from "../editor";

/**
 * Python's answer to a question, asked again when `args` or `version` change. The last answer
 * stays until the next is in, and `fresh` tells them apart. Null `args` ask nothing.
 */
export function useAnswer<Result>(command: string, args: object | null, version?: unknown) {
  const editor = useEditor();
  const question = JSON.stringify([args, version]);
  const [answer, setAnswer] = useState<{ question?: string; result?: Result; error?: string }>({});
  const ask = useNewestOnly(async (asked: string) => {
    try {
      const result = await editor.request<Result>(command, JSON.parse(asked)[0]);
      setAnswer({ question: asked, result });
    } catch (error) {
      setAnswer((old) => ({ ...old, question: asked, error: (error as Error).message }));
    }
  });
  const wanted = args !== null;
  useEffect(() => {
    if (wanted) ask(question);
  }, [ask, wanted, question]);
  return { ...answer, fresh: answer.question === question };
}

/** Runs one call at a time. Of those made meanwhile only the last is kept. */
export function useNewestOnly<Arg>(call: (arg: Arg) => Promise<unknown>) {
  const state = useRef({ call, next: [] as Arg[], running: null as Promise<void> | null });
  state.current.call = call;
  return useCallback((arg: Arg) => {
    const queue = state.current;
    const drain = async () => {
      while (queue.next.length) await queue.call(queue.next.pop() as Arg);
      queue.running = null;
    };
    queue.next = [arg];
    queue.running ??= drain();
    return queue.running;
  }, []);
}

export function useSize<Target extends Element>() {
  const [size, setSize] = useState({ width: 0, height: 0 });
  const ref = useCallback((element: Target) => {
    const observer = new ResizeObserver(([entry]) => {
      const { width = 0, height = 0 } = entry?.contentRect ?? {};
      if (width) setSize({ width, height }); // a hidden tab keeps its last size
    });
    observer.observe(element);
    return () => observer.disconnect();
  }, []);
  return [ref, size] as const;
}

/** Closes a pop-up on a press anywhere outside it. */
export function useDismiss<Target extends HTMLElement>() {
  const editor = useEditor();
  const ref = useRef<Target>(null);
  useEffect(() => {
    const onPress = (event: Event) => {
      if (!ref.current?.contains(event.target as Node)) editor.set({ palette: null, menu: null });
    };
    window.addEventListener("pointerdown", onPress, true);
    return () => window.removeEventListener("pointerdown", onPress, true);
  }, [editor]);
  return ref;
}
