import type { Msg, Subscription } from '@nats-io/transport-node';
import { type KeptConnection, keepConnected, type Session, serverOptions } from '../nats/connection.ts';
import { signIn } from '../nats/sign-in.ts';
import { HEARTBEAT, machineSubject, PROBE_SUBJECT, REPORT_SUFFIXES } from '../protocol/subjects.ts';
import { messageOf } from '../support/errors.ts';
import { asBytes } from '../support/json-text.ts';
import type { Log } from '../support/log.ts';
import type { AgentLink, AgentLinkListener, AgentMessage } from './link.ts';

const FOR_EVERY_GATEWAY = [machineSubject('*', HEARTBEAT), PROBE_SUBJECT];
const FOR_ONE_GATEWAY = REPORT_SUFFIXES.map((suffix) => machineSubject('*', suffix));
const QUEUE_GROUP = 'waybill-gateway';
/** A watched command's reply subject starts with this. The gateway's rights cover it, and no machine has that id. */
const UNHEARD = machineSubject('~', '');
const NO_RESPONDERS = 503;

const RECONNECT = { firstMs: 100, longestMs: 5000 };
const PING_MS = 5000;
/** What a server takes unless it is set otherwise. */
const DEFAULT_MAX_BYTES = 1_048_576;
/** The client publishes to a wildcard as if it were a name. */
const WILDCARD = /[*>]/;

export interface NatsLinkOptions {
  urls: readonly string[];
  /** Read before each connect, so that a rotated secret is picked up. */
  credentials?: () => Promise<string>;
  log: Log;
  /** How long the server may take over a round trip before the connection is given up. Default: 10,000. */
  answerMs?: number;
}

/** False when the message was refused here, and nothing was written. */
function publish(session: Session, subject: string, body: string | Buffer, reply?: string): boolean {
  if (WILDCARD.test(subject)) return false;
  try {
    // Small buffers come from a pool, which the client's own encoder does not use.
    session.connection.publish(subject, asBytes(body), { reply });
    return true;
  } catch {
    return false;
  }
}

export function natsAgentLink({ urls, credentials, log, answerMs = 10_000 }: NatsLinkOptions): AgentLink {
  /** By number, the sends that wait for their round trip: the subjects refused since, and the places nobody heard. */
  const underWay = new Map<number, { refused: Set<string>; places: number[] }>();
  let sendCount = 0;
  let kept: KeptConnection | undefined;
  let reports: Subscription[] = [];
  let hasLeft = false;
  let maxBytes = DEFAULT_MAX_BYTES;

  /** The server says this to the publisher alone, before it answers the round trip. A stream's ack comes here too. */
  function noteUnheard(error: Error | null, message: Msg): void {
    if (error || message.headers?.code !== NO_RESPONDERS) return;
    const [number, place] = message.subject.slice(UNHEARD.length).split('.');
    underWay.get(Number(number))?.places.push(Number(place));
  }

  function subscribe({ connection }: Session, listener: AgentLinkListener): void {
    const callback = (error: Error | null, message: Msg) => {
      if (error) return;
      try {
        listener.message(message.subject, message.data, message.reply || undefined);
      } catch (thrown) {
        // A throw would end the client's reader and leave the connection open but deaf.
        log.error('Could not take a message', { subject: message.subject, error: messageOf(thrown) });
      }
    };
    maxBytes = connection.info?.max_payload ?? maxBytes;
    for (const subject of FOR_EVERY_GATEWAY) connection.subscribe(subject, { callback });
    connection.subscribe(`${UNHEARD}>`, { callback: noteUnheard });
    const shared = hasLeft ? [] : FOR_ONE_GATEWAY;
    reports = shared.map((subject) => connection.subscribe(subject, { callback, queue: QUEUE_GROUP }));
  }

  return {
    start(listener) {
      kept = keepConnected({
        options: async () => ({
          ...serverOptions(urls),
          ...(credentials && signIn(await credentials())),
          name: 'waybill gateway',
          pingInterval: PING_MS,
          maxPingOut: 2,
        }),
        backoff: RECONNECT,
        answerMs,
        subscribe: (session) => subscribe(session, listener),
        up: ({ connection }) => listener.up(connection.getServer()),
        down: (cause) => listener.down(cause),
        denied(subject) {
          for (const { refused } of underWay.values()) refused.add(subject);
        },
      });
    },

    async send(messages) {
      const session = kept?.session();
      if (!session) return { kind: 'inDoubt', cause: 'Not connected' };
      const refused = new Set<string>();
      const [number, places] = [++sendCount, [] as number[]];
      underWay.set(number, { refused, places });
      for (const [place, { subject, body, isWatched }] of messages.entries()) {
        const reply = isWatched ? `${UNHEARD}${number}.${place}` : undefined;
        if (!publish(session, subject, body, reply)) refused.add(subject);
      }
      const cause = await session.flush(answerMs);
      underWay.delete(number);
      if (cause) return { kind: 'inDoubt', cause };
      const unheard = new Set(places.map((place) => messages[place] as AgentMessage));
      if (refused.size === 0) return { kind: 'confirmed', denied: refused, unheard };
      const own = messages.map(({ subject }) => subject);
      return { kind: 'confirmed', denied: new Set(own.filter((subject) => refused.has(subject))), unheard };
    },

    reply(subject, body) {
      const session = kept?.session();
      if (session) publish(session, subject, body);
    },

    maxBytes: () => maxBytes,

    async leave() {
      hasLeft = true;
      // A drain has no deadline. The round trip behind it has, and ends after it.
      for (const subscription of reports.splice(0)) subscription.drain().catch(() => {});
      await kept?.session()?.flush(answerMs);
    },

    stop: async () => kept?.stop(),
  };
}
