// What the management API answers with, as far as the page reads it.
declare namespace Api {
  type Table = Record<string, unknown>;
  type Protocol = "amqp" | "mqtt" | "stomp" | "internal";
  type Stats = Record<string, number | undefined>;
  interface Named {
    name: string;
    vhost: string;
  }
  interface Page<T> {
    items: T[];
    page_count: number;
    filtered_count: number;
    total_count: number;
  }
  interface Depth {
    messages?: number;
    messages_ready?: number;
    messages_unacknowledged?: number;
  }
  interface Overview {
    cluster_name: string;
    product_name: string;
    product_version: string;
    object_totals: Stats;
    queue_totals: Depth;
    counters: Stats;
    alarms: string[];
    protocols: Record<string, { connections: number; published: number; delivered: number }>;
    listeners?: { protocol: string; ip_address: string; port: number }[];
  }
  interface Node {
    name: string;
    uptime?: number;
    mem_used?: number;
    mem_limit?: number;
    disk_free?: number;
    disk_free_limit?: number;
  }
  interface Connection extends Named {
    user: string;
    protocol: string;
    protocol_id: Protocol;
    client_id?: string;
    state?: string;
    message_stats: Stats;
    connected_at?: number;
    timeout?: number;
    client_properties?: Table;
  }
  interface Channel extends Named {
    user: string;
    state?: string;
    confirm?: boolean;
    transactional?: boolean;
    prefetch_count?: number;
    consumer_count?: number;
    messages_unacknowledged?: number;
    connection_details: { name: string };
    consumer_details?: Consumer[];
  }
  interface Consumer {
    consumer_tag: string;
    protocol_id: Protocol;
    queue: Named;
    ack_required: boolean;
    exclusive: boolean;
    active: boolean;
    prefetch_count: number;
    arguments: Table;
    channel_details: { name?: string; connection_name?: string; user?: string };
  }
  interface Declared extends Named {
    type: string;
    durable: boolean;
    auto_delete: boolean;
    internal?: boolean;
    exclusive?: boolean;
    arguments: Table;
    policy?: string | null;
    message_stats?: Stats;
  }
  type Exchange = Declared;
  interface Queue extends Declared, Depth {
    kind: string;
    consumers?: number;
    message_bytes_ready: number;
    operator_policy?: string | null;
    effective_policy_definition?: Table;
    consumer_details?: Consumer[];
  }
  interface Binding {
    vhost: string;
    source: string;
    destination: string;
    destination_type: "queue" | "exchange";
    routing_key: string;
    arguments: Table;
    properties_key: string;
  }
  interface Message {
    exchange: string;
    routing_key: string;
    protocol?: Protocol;
    published_at?: number;
    qos?: number;
    retain?: boolean;
    redelivered?: boolean;
    properties: Table & { headers?: Table };
    payload: string;
    payload_encoding: "string" | "base64";
    payload_bytes: number;
  }
  interface Subscription {
    filter: string;
    qos: number;
  }
  interface Session {
    vhost: string;
    client_id: string;
    user: string;
    online: boolean;
    queue: string;
    messages: number;
    messages_unacknowledged: number;
    expiry_interval: number | null;
    subscriptions: Subscription[];
  }
  interface Vhost extends Depth {
    name: string;
    description?: string;
  }
  interface User {
    name: string;
    tags: string[];
    password_hash?: string;
  }
  interface Permission {
    user: string;
    vhost: string;
    exchange?: string;
    configure?: string;
    write: string;
    read: string;
  }
  interface Policy extends Named {
    pattern: string;
    "apply-to": string;
    priority: number;
    definition: Table;
  }
  interface Limits {
    vhost?: string;
    user?: string;
    value: Record<string, number>;
  }
  interface Explanation {
    bindings: Binding[];
    queues: { name: string; kind: string }[];
    names: { amqp: { exchange: string; routing_key: string }; mqtt: string | null; stomp: string | null };
  }
  interface Client {
    connection: string;
    protocol: Protocol;
    client_id?: string | null;
  }
  interface Flows {
    publishers: (Client & { exchanges: string[]; published: number })[];
    exchanges: { name: string; type: string }[];
    bindings: Binding[];
    queues: { name: string; kind: string; messages: number; published: number; delivered: number }[];
    consumers: (Client & { queue: string })[];
    truncated: boolean;
  }
}

/** What an element can hold. Strings become text; `false`, `null` and `undefined` become nothing. */
type Content = Node | string | number | false | null | undefined | Content[];

/** One visit to a page. */
interface View {
  /** Aborted when the user leaves. */
  signal: AbortSignal;
  /** The parts of the address after the section, decoded. */
  names: string[];
  query: URLSearchParams;
  /** The chosen virtual host, or "" for all. */
  vhost: string;
}

type Page = (view: View) => Content | Promise<Content>;
