import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { chmod, mkdir, open, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { syncDir } from '../../agent/file-journal.ts';
import { CommandFailure, type Handler, INTERRUPTED, Interruption } from '../../agent/handlers.ts';
import { whileWorking } from '../../agent/progress.ts';
import { salvage } from '../../agent/scripts/transcript.ts';
import { sleep, systemClock } from '../../support/clock.ts';
import { messageOf } from '../../support/errors.ts';
import type { State } from '../state.ts';
import { changeUpdates, readUpdates } from '../updates.ts';
import { VERSION } from '../version.ts';
import type { Work } from '../work.ts';
import type { Installer } from './installer.ts';

/** A new version has come up once it has connected, and is still running this much later. */
const SETTLE_MS = 5000;

export interface Host {
  state: State;
  work: Work;
  installer: Installer;
  /** Resolves at the first connection. */
  connected: Promise<void>;
  /** Stops the agent, so that the launcher tries the new version. */
  restart(): void;
}

/** Moves a program to where it stays, and checks that it runs on this machine and is the version that it should be. */
async function keepProgram(file: string, version: string, { versions }: State): Promise<string> {
  const path = join(versions, `${randomUUID()}${process.platform === 'win32' ? '.exe' : ''}`);
  await mkdir(versions, { recursive: true, mode: 0o700 });
  await chmod(file, 0o700);
  const handle = await open(file, 'r+');
  await handle.sync().finally(() => handle.close());
  await rename(file, path);
  await syncDir(versions);
  try {
    const { stdout } = await promisify(execFile)(path, ['--version'], { timeout: 60_000, killSignal: 'SIGKILL' });
    if (stdout.trim() === version) return path;
    throw new Error(`it calls itself ${JSON.stringify(stdout.trim().slice(0, 60))}, not ${version}`);
  } catch (error) {
    await rm(path, { force: true });
    throw new Error(`Still at ${VERSION}. The new agent failed its check: ${messageOf(error)}`);
  }
}

/** The handler only readies the new version. The verdict is given after the restart, by whichever version runs then. */
export function selfUpdateHandlers({ state, work, installer, connected, restart }: Host) {
  const update: Handler<unknown> = async (payload, context) => {
    const input = installer.read(payload);
    const { version } = input;
    const { delivery, signal } = context;
    if (version === VERSION) return { version };
    if (!input.artifact && !input.command) throw new Error('Not run: the update has no `artifact` and no `command`.');
    const path = await installer.work(input, context, async (steps) => {
      const made = join(steps.folder, 'new-agent');
      await steps.fetch();
      const output = await steps.run({ WAYBILL_NEW_AGENT: made });
      if (!output || existsSync(made)) return keepProgram(output ? made : (steps.file as string), version, state);
      throw new CommandFailure(`Still at ${VERSION}. The command left no file at $WAYBILL_NEW_AGENT.`, { output });
    });
    try {
      await whileWorking(context, () => work.drain(signal));
      signal.throwIfAborted();
      await changeUpdates(state, { trial: { version, path, dispatchId: delivery.dispatchId } });
    } catch (error) {
      work.reopen();
      throw error;
    }
    restart();
    return new Promise(() => {});
  };

  const afterRestart: Handler<unknown> = async (payload, { delivery, transcriptFile = '' }) => {
    const { trial } = readUpdates(state);
    if (trial?.dispatchId !== delivery.dispatchId) {
      if (installer.read(payload).version === VERSION) return { version: VERSION };
      throw new Interruption(`Still at ${VERSION}. ${INTERRUPTED}`, { output: await salvage(transcriptFile) });
    }
    const { version, path, failure = 'was not started', stderr } = trial;
    if (version !== VERSION) {
      // A full disk may have kept the launcher from recording the failure. It must not run this version later.
      await rm(path, { force: true });
      throw new CommandFailure(`Back at ${VERSION}, since ${version} ${failure}.`, { output: { stderr } });
    }
    // No command is taken meanwhile, since going back would cut it short.
    work.close();
    await connected;
    await sleep(systemClock, SETTLE_MS);
    await changeUpdates(state, { current: { version, path }, trial: undefined }).catch((error) => {
      // Unrecorded, the update would not outlast a restart. The launcher goes back, and the old version says why.
      console.error(`Could not record the update: ${messageOf(error)}`);
      process.exit(1);
    });
    work.reopen();
    return { version };
  };

  return { update, afterRestart };
}
