import * as z from 'zod';
import { jsonBytes } from '../../agent/encode-report.ts';
import { type Handler, INTERRUPTED, Interruption } from '../../agent/handlers.ts';
import { salvage } from '../../agent/scripts/transcript.ts';
import { secretsOf } from '../../protocol/secrets.ts';
import { readDocument, writeDocument } from '../state.ts';
import type { Installer } from './installer.ts';

/** More than can be open at once. */
const REMEMBERED = 50;
const INSTALLED_BYTES = 12_000;

const toolsSchema = z.looseObject({
  /** The version of each tool, as of its last install or update that succeeded. */
  installed: z.record(z.string(), z.string()).default({}),
  /** The latest dispatches whose command was started. */
  begun: z.array(z.string()).default([]),
});

/** A heartbeat has room for some 400 tools. Past that, those that were installed longest ago are left out. */
function newestThatFit(installed: Record<string, string>): Record<string, string> {
  let roomBytes = INSTALLED_BYTES;
  const fits = (entry: [string, string]) => {
    roomBytes -= jsonBytes(entry);
    return roomBytes >= 0;
  };
  return Object.fromEntries(Object.entries(installed).reverse().filter(fits));
}

/** Installs and updates tools, and keeps the list of them. */
export function toolHandlers(path: string, installer: Installer) {
  const tools = readDocument(path, toolsSchema);

  const install: Handler<unknown> = (payload, context) => {
    const input = installer.read(payload);
    if (!input.command) throw new Error('Not run: this agent installs a tool with its `command`, and there is none.');
    return installer.work(input, context, async (steps) => {
      await steps.fetch();
      tools.begun = [...tools.begun, context.delivery.dispatchId].slice(-REMEMBERED);
      await writeDocument(path, tools);
      const output = await steps.run();
      const { [input.toolAgentId as string]: _, ...others } = tools.installed;
      tools.installed = { ...others, [input.toolAgentId as string]: input.version };
      // The tool is there, even if it has filled the disk. The next write saves the list.
      await writeDocument(path, tools).catch(() => {});
      return output;
    });
  };

  /** A download goes on after a restart. A command is never run twice, nor without its secrets, which are not kept. */
  const afterRestart: Handler<unknown> = async (payload, context) => {
    const { delivery, transcriptFile = '' } = context;
    if (!tools.begun.includes(delivery.dispatchId) && secretsOf(payload).length === 0) return install(payload, context);
    throw new Interruption(INTERRUPTED, { output: await salvage(transcriptFile) });
  };

  return { install, afterRestart, installed: () => newestThatFit(tools.installed) };
}
