import type {
  Capture,
  Peek,
  PeekQuery,
  Relay,
  ResendRequest,
  StoredMessage,
  StoredMessageQuery,
} from '../protocol/captures.ts';
import type { SendAnswer } from '../protocol/messages.ts';
import type { Move, MoveRequest } from '../protocol/moves.ts';
import type { Page, PageQuery } from '../protocol/pages.ts';
import { WaybillError } from '../support/errors.ts';
import type { Caller, CallOptions } from './caller.ts';
import { pollUntil } from './wait.ts';

export interface MoveWaitOptions extends CallOptions {
  /** Default: 3,600. Giving up changes nothing about the move. */
  timeoutSeconds?: number;
  /** Default: it is no longer RUNNING. */
  until?(move: Move): boolean;
}

/** The calls that relays and captures share. A relay's stored messages are those that it has set aside. */
export interface TransferClient<T> {
  list(options?: CallOptions): Promise<Page<T>>;
  get(name: string, options?: CallOptions): Promise<T>;
  pause(name: string, options?: CallOptions): Promise<T>;
  resume(name: string, options?: CallOptions): Promise<T>;
  messages(name: string, query?: StoredMessageQuery, options?: CallOptions): Promise<Page<StoredMessage>>;
  message(name: string, id: string, options?: CallOptions): Promise<StoredMessage>;
  resend(name: string, id: string, request?: ResendRequest, options?: CallOptions): Promise<SendAnswer>;
}

export interface BrokerClient {
  /** Shows a queue's first messages, and takes none. */
  peek(query: PeekQuery, options?: CallOptions): Promise<Peek>;
  moves: {
    start(request: MoveRequest, options?: CallOptions): Promise<Move>;
    get(move: string | Move, options?: CallOptions): Promise<Move>;
    list(query?: PageQuery, options?: CallOptions): Promise<Page<Move>>;
    wait(move: string | Move, options?: MoveWaitOptions): Promise<Move>;
    /** It stays RUNNING until the batches that are on their way have ended. */
    stop(move: string | Move, options?: CallOptions): Promise<Move>;
  };
  relays: TransferClient<Relay>;
  captures: TransferClient<Capture>;
}

/** Checked here, since a name such as `..` would name another route. */
export function segment(text: string): string {
  if (/^[\w-]{1,64}$/.test(text)) return text;
  throw new WaybillError(
    'INVALID_REQUEST',
    `${JSON.stringify(text)} is no name or id: those are letters, digits, "-" and "_".`,
  );
}

const idOf = (move: string | Move) => (typeof move === 'string' ? move : move.id);
const movePath = (move: string | Move) => `/v1/moves/${segment(idOf(move))}`;

export function brokerClient(caller: Caller): BrokerClient {
  const { bodyOf } = caller;

  function transfers<T>(root: string, stored: string): TransferClient<T> {
    const one = (name: string) => `${root}/${segment(name)}`;
    const message = (name: string, id: string) => `${one(name)}/${stored}/${segment(id)}`;
    return {
      list: (own) => bodyOf('GET', root, own),
      get: async (name, own) => bodyOf('GET', one(name), own),
      pause: async (name, own) => bodyOf('POST', `${one(name)}/pause`, { ...own, repeatable: true }),
      resume: async (name, own) => bodyOf('POST', `${one(name)}/resume`, { ...own, repeatable: true }),
      messages: async (name, query, own) => bodyOf('GET', `${one(name)}/${stored}`, { ...own, query }),
      message: async (name, id, own) => bodyOf('GET', message(name, id), own),
      resend: async (name, id, body, own) =>
        bodyOf('POST', `${message(name, id)}/resend`, { ...own, body: body ?? {} }),
    };
  }

  const get: BrokerClient['moves']['get'] = async (move, own) => bodyOf('GET', movePath(move), own);
  return {
    peek: (query, own) => bodyOf('GET', '/v1/peek', { ...own, query }),
    moves: {
      start: (body, own) => bodyOf('POST', '/v1/moves', { ...own, body }),
      get,
      list: (query, own) => bodyOf('GET', '/v1/moves', { ...own, query }),
      wait: (move, own = {}) =>
        pollUntil(`move ${idOf(move)}`, (signal) => get(move, { signal }), {
          ...own,
          timeoutSeconds: own.timeoutSeconds ?? 3600,
          until: own.until ?? (({ status }) => status !== 'RUNNING'),
        }),
      stop: async (move, own) => bodyOf('POST', `${movePath(move)}/stop`, { ...own, repeatable: true }),
    },
    relays: transfers('/v1/relays', 'set-aside'),
    captures: transfers('/v1/captures', 'messages'),
  };
}
