--
-- PostgreSQL database dump
--

\restrict N8hrUTGYPIAeIf03hGh9FX3G0KRBNOvtqA8prWn9k6mtEm1RMzMy8W4TxVQPS6s

-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: api_keys; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.api_keys (
    name text NOT NULL,
    role text NOT NULL,
    digest text NOT NULL,
    created_at double precision NOT NULL
);


--
-- Name: audit; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.audit (
    id bigint NOT NULL,
    at double precision NOT NULL,
    caller text NOT NULL,
    action text NOT NULL,
    gateway text,
    details json NOT NULL
);


--
-- Name: audit_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.audit_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: audit_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.audit_id_seq OWNED BY public.audit.id;


--
-- Name: commands; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.commands (
    id text NOT NULL,
    request_key text,
    gateway text NOT NULL,
    action text NOT NULL,
    door text,
    sub text,
    arguments json NOT NULL,
    created_at double precision NOT NULL,
    expires_at double precision NOT NULL,
    token text,
    answered_at double precision,
    settle_at double precision
);


--
-- Name: conditions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.conditions (
    gateway text NOT NULL,
    name text NOT NULL,
    door text NOT NULL,
    source text NOT NULL,
    active boolean NOT NULL,
    since double precision NOT NULL,
    epoch text,
    seq bigint NOT NULL,
    from_status boolean NOT NULL,
    covered_to bigint NOT NULL,
    failures integer NOT NULL
);


--
-- Name: console_attempts; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.console_attempts (
    name_digest text NOT NULL,
    address text NOT NULL,
    failures integer NOT NULL,
    expires_at double precision NOT NULL
);


--
-- Name: console_sessions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.console_sessions (
    digest text NOT NULL,
    name text NOT NULL,
    expires_at double precision NOT NULL
);


--
-- Name: console_users; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.console_users (
    name text NOT NULL,
    role text NOT NULL,
    password_hash text NOT NULL,
    created_at double precision NOT NULL
);


--
-- Name: credentials; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.credentials (
    id bigint NOT NULL,
    credential text NOT NULL,
    request_key text,
    gateway text NOT NULL,
    door text NOT NULL,
    kind text NOT NULL,
    sub text,
    valid_from double precision,
    valid_until double precision,
    hours json,
    uses integer,
    used integer NOT NULL,
    uses_sent integer,
    secret text,
    key_id text NOT NULL,
    state text NOT NULL,
    reason text,
    created_at double precision NOT NULL,
    changed_at double precision NOT NULL
);


--
-- Name: credentials_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.credentials_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: credentials_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.credentials_id_seq OWNED BY public.credentials.id;


--
-- Name: deliveries; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.deliveries (
    id bigint NOT NULL,
    receiver text NOT NULL,
    message_id text NOT NULL,
    body text NOT NULL,
    encrypted boolean NOT NULL,
    attempts integer NOT NULL,
    created_at double precision NOT NULL,
    due_at double precision NOT NULL
);


--
-- Name: deliveries_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.deliveries_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: deliveries_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.deliveries_id_seq OWNED BY public.deliveries.id;


--
-- Name: events; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.events (
    id bigint NOT NULL,
    gateway text NOT NULL,
    epoch text NOT NULL,
    seq bigint NOT NULL,
    at bigint NOT NULL,
    received_at double precision NOT NULL,
    name text NOT NULL,
    outcome text,
    alarm boolean NOT NULL,
    door text,
    command_id text,
    sub text,
    credential text,
    token text NOT NULL
);


--
-- Name: events_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.events_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: events_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.events_id_seq OWNED BY public.events.id;


--
-- Name: fleet_version; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.fleet_version (
    version_num character varying(32) NOT NULL
);


--
-- Name: gateways; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.gateways (
    id text NOT NULL,
    name text,
    enrolment json NOT NULL,
    revision bigint NOT NULL,
    added_at double precision NOT NULL,
    online boolean NOT NULL,
    last_seen double precision,
    alert_at double precision,
    status json,
    has_alarm boolean NOT NULL,
    in_lockdown boolean NOT NULL,
    epoch text,
    seq bigint NOT NULL,
    first_seq bigint NOT NULL,
    complete_to bigint NOT NULL,
    fill_at double precision
);


--
-- Name: service; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.service (
    instance text NOT NULL,
    revision bigint NOT NULL,
    leader text,
    lease_until double precision NOT NULL,
    following boolean NOT NULL
);


--
-- Name: wishes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.wishes (
    id bigint NOT NULL,
    gateway text NOT NULL,
    action text NOT NULL,
    door text,
    credential text,
    content json NOT NULL,
    version bigint,
    state text NOT NULL,
    reason text,
    detail text,
    caller text NOT NULL,
    key_id text,
    command_id text,
    must_repeat boolean NOT NULL,
    attempts integer NOT NULL,
    due_at double precision,
    created_at double precision NOT NULL,
    changed_at double precision NOT NULL
);


--
-- Name: wishes_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.wishes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: wishes_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.wishes_id_seq OWNED BY public.wishes.id;


--
-- Name: audit id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.audit ALTER COLUMN id SET DEFAULT nextval('public.audit_id_seq'::regclass);


--
-- Name: credentials id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.credentials ALTER COLUMN id SET DEFAULT nextval('public.credentials_id_seq'::regclass);


--
-- Name: deliveries id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.deliveries ALTER COLUMN id SET DEFAULT nextval('public.deliveries_id_seq'::regclass);


--
-- Name: events id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.events ALTER COLUMN id SET DEFAULT nextval('public.events_id_seq'::regclass);


--
-- Name: wishes id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.wishes ALTER COLUMN id SET DEFAULT nextval('public.wishes_id_seq'::regclass);


--
-- Data for Name: api_keys; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.api_keys VALUES ('backend', 'admin', '0afaedc384472327ade9648882e38d7df2e45befbc74f7d7af12f36ba910b831', 1798541746.4817653);


--
-- Data for Name: audit; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.audit VALUES (1, 1798541746.4838467, '(command line: 0)', 'add_key', NULL, '{"name": "backend", "role": "admin"}');
INSERT INTO public.audit VALUES (2, 1798541750.1407964, '(command line: 0)', 'add_user', NULL, '{"name": "night-desk", "role": "operator"}');
INSERT INTO public.audit VALUES (3, 1798541774.8402479, 'backend', 'add_gateway', 'store-17', '{"keys": ["gateway-b70afd4b"], "name": "West Street \u897f\u8857\u5e97"}');
INSERT INTO public.audit VALUES (4, 1798541775.3985295, 'backend', 'open', 'store-17', '{"door": "front", "sub": "order-1", "command_id": "75fba40e-4083-4438-931b-9ca73aa6b9f7"}');
INSERT INTO public.audit VALUES (5, 1798541775.5072784, 'backend', 'grant', 'store-17', '{"door": "front", "credential": "5637b3e9913720c12c28", "kind": "pin", "sub": "cleaner"}');
INSERT INTO public.audit VALUES (6, 1798541775.5622132, 'backend', 'grant', 'store-17', '{"door": "front", "credential": "482d8fee8ec2d76442c1", "kind": "card", "sub": "staff"}');
INSERT INTO public.audit VALUES (7, 1798541775.597009, 'backend', 'issue_pass', 'store-17', '{"door": "front", "credential": "29954959ca9c352be6da", "kind": "pass", "sub": "order-2"}');
INSERT INTO public.audit VALUES (8, 1798541775.6052802, 'backend', 'issue_pass', 'store-17', '{"door": "front", "credential": "5ae1890f9f294f21fbf2", "kind": "pass", "sub": "order-3"}');
INSERT INTO public.audit VALUES (9, 1798541775.6115634, 'backend', 'issue_pass', 'store-17', '{"door": "front", "credential": "8a5290076db19822eaa4", "kind": "pass", "sub": "order-4"}');
INSERT INTO public.audit VALUES (10, 1798541775.6205919, 'backend', 'revoke', 'store-17', '{"door": "front", "credential": "8a5290076db19822eaa4"}');
INSERT INTO public.audit VALUES (11, 1798541775.6577234, 'backend', 'set_schedule', 'store-17', '{"door": "front", "wish": 4, "hours": {"time_zone": "Asia/Shanghai", "weekly": [{"days": ["sun"], "from": "03:00", "to": "03:01"}]}}');
INSERT INTO public.audit VALUES (12, 1798541775.720865, 'backend', 'configure', 'store-17', '{"wish": 5, "settings": {"doors": {"front": {"pulse_s": 2}}}}');
INSERT INTO public.audit VALUES (13, 1798541783.6647441, 'night-desk (console)', 'sign_in', NULL, '{"address": "127.0.0.1"}');
INSERT INTO public.audit VALUES (14, 1798541783.906847, 'night-desk (console)', 'wrong_password', NULL, '{"address": "127.0.0.1"}');
INSERT INTO public.audit VALUES (15, 1798541836.7278473, 'backend', 'open', 'store-17', '{"door": "front", "sub": "order-5", "command_id": "8c833736-978f-4793-ae90-911b6bdc7d2b"}');
INSERT INTO public.audit VALUES (16, 1798541862.9547884, 'backend', 'lockdown', 'store-17', '{"door": "locker-12", "wish": 6, "sub": "repair"}');


--
-- Data for Name: commands; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.commands VALUES ('75fba40e-4083-4438-931b-9ca73aa6b9f7', 'cf11c2b15d1e66e0f8d8f2985d4d8383f66e01334747655942ef71155717c197', 'store-17', 'open', 'front', 'order-1', '{"duration_s": null}', 1798541775.394476, 1798541785.394, 'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktYjcwYWZkNGIiLCJ0eXAiOiJkb29yLXJlc3VsdCtqd3QifQ.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc3NS40NTgsImNvbW1hbmRfaWQiOiI3NWZiYTQwZS00MDgzLTQ0MzgtOTMxYi05Y2E3M2FhNmI5ZjciLCJhY3Rpb24iOiJvcGVuIiwiZG9vciI6ImZyb250Iiwic3ViIjoib3JkZXItMSIsIm91dGNvbWUiOiJjb25maXJtZWQiLCJldmlkZW5jZSI6ImxvY2siLCJ0aW1pbmdzX21zIjp7InZlcmlmeSI6MC40NSwiY29tbWl0IjoxLjUzLCJ3cml0ZSI6MC42MiwicmVhZGJhY2siOjU0Ljg5LCJ0b3RhbCI6NTcuNTJ9LCJlcG9jaCI6IjdjYTNjNGI3ZTAwODA4NDMiLCJzZXEiOjJ9.qYLYw3zsv8OCXRoahwbZJam_EzlLdHevKp6_EFji6ddAtJ7ffyzWmRoPhJDkVzT4NRfizjJcT9zwpYs3KVgheg', 1798541775.463683, NULL);
INSERT INTO public.commands VALUES ('f30aaadf-9eee-4529-8f27-15a06101c009', NULL, 'store-17', 'grant', 'front', 'cleaner', '{"credential": "5637b3e9913720c12c28"}', 1798541775.5295036, 1798541785.53, 'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktYjcwYWZkNGIiLCJ0eXAiOiJkb29yLXJlc3VsdCtqd3QifQ.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc3NS41NDIsImNvbW1hbmRfaWQiOiJmMzBhYWFkZi05ZWVlLTQ1MjktOGYyNy0xNWEwNjEwMWMwMDkiLCJhY3Rpb24iOiJncmFudCIsImRvb3IiOiJmcm9udCIsInN1YiI6ImNsZWFuZXIiLCJvdXRjb21lIjoiY29uZmlybWVkIiwiZXZpZGVuY2UiOiJzdG9yZWQiLCJ0aW1pbmdzX21zIjp7InZlcmlmeSI6MC4yMywiY29tbWl0IjowLjY5LCJ0b3RhbCI6My40NX0sImNyZWRlbnRpYWwiOiI1NjM3YjNlOTkxMzcyMGMxMmMyOCIsImVwb2NoIjoiN2NhM2M0YjdlMDA4MDg0MyIsInNlcSI6M30.9J7xq7KiZ0EsBCCo4D38HalClTCpzU8_-IFo7DctqScdflh_8ktndicqF36zz37KRo9suWzTEw-fNO41EZfdPA', 1798541775.5437386, NULL);
INSERT INTO public.commands VALUES ('98a760ea-b362-4682-bbd4-6b78b19fb7a4', NULL, 'store-17', 'grant', 'front', 'staff', '{"credential": "482d8fee8ec2d76442c1"}', 1798541775.570515, 1798541785.571, 'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktYjcwYWZkNGIiLCJ0eXAiOiJkb29yLXJlc3VsdCtqd3QifQ.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc3NS41NzksImNvbW1hbmRfaWQiOiI5OGE3NjBlYS1iMzYyLTQ2ODItYmJkNC02Yjc4YjE5ZmI3YTQiLCJhY3Rpb24iOiJncmFudCIsImRvb3IiOiJmcm9udCIsInN1YiI6InN0YWZmIiwib3V0Y29tZSI6ImNvbmZpcm1lZCIsImV2aWRlbmNlIjoic3RvcmVkIiwidGltaW5nc19tcyI6eyJ2ZXJpZnkiOjAuMjEsImNvbW1pdCI6MC44OCwidG90YWwiOjIuMjV9LCJjcmVkZW50aWFsIjoiNDgyZDhmZWU4ZWMyZDc2NDQyYzEiLCJlcG9jaCI6IjdjYTNjNGI3ZTAwODA4NDMiLCJzZXEiOjR9.LFmv8Zb8npYRdwXt081RSFbz7LQ0kF5LkTAaiuhesoGCITZ0C2tGcgoNo3C4tKGtqFf0bariyZWK4lf7xTo_wg', 1798541775.5812843, NULL);
INSERT INTO public.commands VALUES ('4a9dda1c-a27a-450b-a13c-e438f7679458', NULL, 'store-17', 'revoke', 'front', 'order-4', '{"credential": "8a5290076db19822eaa4"}', 1798541775.6254883, 1798541785.625, 'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktYjcwYWZkNGIiLCJ0eXAiOiJkb29yLXJlc3VsdCtqd3QifQ.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc3NS42MzEsImNvbW1hbmRfaWQiOiI0YTlkZGExYy1hMjdhLTQ1MGItYTEzYy1lNDM4Zjc2Nzk0NTgiLCJhY3Rpb24iOiJyZXZva2UiLCJkb29yIjoiZnJvbnQiLCJzdWIiOiJvcmRlci00Iiwib3V0Y29tZSI6ImNvbmZpcm1lZCIsImV2aWRlbmNlIjoic3RvcmVkIiwidGltaW5nc19tcyI6eyJ2ZXJpZnkiOjAuMywiY29tbWl0IjoxLjAxLCJ0b3RhbCI6My4xNX0sImNyZWRlbnRpYWwiOiI4YTUyOTAwNzZkYjE5ODIyZWFhNCIsImVwb2NoIjoiN2NhM2M0YjdlMDA4MDg0MyIsInNlcSI6NX0.6FRotANFhlRA63QUz2phI8xlOSAtedHTiR3qyu1WeihD3zo_NersaDLRLPLYphLdjStqrFOKdvrqw6iJtaTgWw', 1798541775.632941, NULL);
INSERT INTO public.commands VALUES ('b39b54b3-6e63-4d50-8da4-c0166d931ee3', NULL, 'store-17', 'set_schedule', 'front', NULL, '{"schedule_version": 1}', 1798541775.6615689, 1798541785.662, 'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktYjcwYWZkNGIiLCJ0eXAiOiJkb29yLXJlc3VsdCtqd3QifQ.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc3NS42ODIsImNvbW1hbmRfaWQiOiJiMzliNTRiMy02ZTYzLTRkNTAtOGRhNC1jMDE2NmQ5MzFlZTMiLCJhY3Rpb24iOiJzZXRfc2NoZWR1bGUiLCJkb29yIjoiZnJvbnQiLCJvdXRjb21lIjoiY29uZmlybWVkIiwiZXZpZGVuY2UiOiJzdG9yZWQiLCJ0aW1pbmdzX21zIjp7InZlcmlmeSI6MC4zMywiY29tbWl0IjoxNS4wNywidG90YWwiOjE4LjQ1fSwic2NoZWR1bGVfdmVyc2lvbiI6MSwiZXBvY2giOiI3Y2EzYzRiN2UwMDgwODQzIiwic2VxIjo2fQ.ZTTio7hAmA3KTcMqYWTvkYOXyIOKF6v6lf6N5cRDNZ2wWcAod2q52eOE1bDRfGWZOUQ5CNfkD-1C4waMGy5MGw', 1798541775.6923597, NULL);
INSERT INTO public.commands VALUES ('df855942-daa7-436e-a232-bb47a4d199d7', NULL, 'store-17', 'configure', NULL, NULL, '{"config_version": 1}', 1798541775.7242773, 1798541785.724, 'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktYjcwYWZkNGIiLCJ0eXAiOiJkb29yLXJlc3VsdCtqd3QifQ.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc3NS43MzEsImNvbW1hbmRfaWQiOiJkZjg1NTk0Mi1kYWE3LTQzNmUtYTIzMi1iYjQ3YTRkMTk5ZDciLCJhY3Rpb24iOiJjb25maWd1cmUiLCJvdXRjb21lIjoiY29uZmlybWVkIiwiZXZpZGVuY2UiOiJzdG9yZWQiLCJ0aW1pbmdzX21zIjp7InZlcmlmeSI6MC4zLCJjb21taXQiOjIuODQsInRvdGFsIjo0LjI3fSwiY29uZmlnX3ZlcnNpb24iOjEsImVwb2NoIjoiN2NhM2M0YjdlMDA4MDg0MyIsInNlcSI6N30.9mVLvl96v7joUBPeB3uUF7sNMczweugifOgKpuV2V2xArj9Nzd1k_nOghF428YBhl_35iI49hWf5Vb4SWb_h6Q', 1798541775.7341497, NULL);
INSERT INTO public.commands VALUES ('8c833736-978f-4793-ae90-911b6bdc7d2b', '9c8ecc946fb19d11a742521e98297547d477c8c318adaf8145757dc6cd71593a', 'store-17', 'open', 'front', 'order-5', '{"duration_s": null}', 1798541836.7146788, 1798541846.715, NULL, NULL, 1798541856.0068455);
INSERT INTO public.commands VALUES ('770aeae9-d718-4e26-92b0-2cc0ec993bc8', NULL, 'store-17', 'lockdown', 'locker-12', 'repair', '{}', 1798541862.9666996, 1798541872.967, NULL, NULL, 1798541873.9666996);


--
-- Data for Name: conditions; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.conditions VALUES ('store-17', 'openings_fail', 'front', '', false, 0, '7ca3c4b7e0080843', 13, false, 0, 1);
INSERT INTO public.conditions VALUES ('store-17', 'held_open', 'front', '', true, 1798541834.045, '7ca3c4b7e0080843', 17, false, 0, 0);


--
-- Data for Name: console_attempts; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.console_attempts VALUES ('', '127.0.0.1', 1, 1798542683.3319848);
INSERT INTO public.console_attempts VALUES ('6cc43bad95b52c301ed7f9cbd57e79c5d28a0626f473722e4507476a2bc97690', '', 1, 1798542683.3319848);
INSERT INTO public.console_attempts VALUES ('6cc43bad95b52c301ed7f9cbd57e79c5d28a0626f473722e4507476a2bc97690', '127.0.0.1', 1, 1798542683.6681087);


--
-- Data for Name: console_sessions; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.console_sessions VALUES ('21a64406604172ac6245842f835205f3a3ae43c3cfd98017eafc4e6473ea2310', 'night-desk', 1798628183.663137);


--
-- Data for Name: console_users; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.console_users VALUES ('night-desk', 'operator', '$argon2id$v=19$m=65536,t=3,p=4$vQh16xZCS/A1THyM8mXTWw$qJrPvNUDKbtph81tDGLX7webdcm0OfLKR3J0s/RAOKU', 1798541750.1340055);


--
-- Data for Name: credentials; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.credentials VALUES (1, '5637b3e9913720c12c28', '1865b9d8598a86efe5a63cb8e818122dee11daf4a363dbf4bde058b11aa7c4b6', 'store-17', 'front', 'pin', 'cleaner', NULL, 4102444800, NULL, NULL, 0, NULL, 'gAAAAABrM5HPCIm160OauYK-V_KY2p2BzhgILjr2HwIaFS-RcVgqhoBgEx2Q0UyXPbx6ox-Uy_TnoMyt-sBncQgroxUhBfi6_Q==', 'fleet-ee0d0815', 'stored', NULL, 1798541775.5072324, 1798541775.5501125);
INSERT INTO public.credentials VALUES (2, '482d8fee8ec2d76442c1', '0fc75bb05f7ad760a8b23d8cee15d71d7031598f65fc01bf51eafbbf340b068c', 'store-17', 'front', 'card', 'staff', NULL, 4102444800, NULL, NULL, 0, NULL, 'gAAAAABrM5HP18IGM6dLb-1F6hxntLQcUmqUP3YJBV20JeTwM4SLt1K6BdV1qZQVwzxOgD00IzGeN8kWJV0y2NjgvBp1SrHlaQ==', 'fleet-ee0d0815', 'stored', NULL, 1798541775.5621753, 1798541775.587998);
INSERT INTO public.credentials VALUES (4, '5ae1890f9f294f21fbf2', '27db572546f6c3820f6624d1950f4056b561a5214859810f0a2f878232fb060c', 'store-17', 'front', 'pass', 'order-3', 1827485727, 1830077727, NULL, NULL, 0, NULL, 'gAAAAABrM5HP4mPiJYXn_aH2O8asvL9u4vZCk9UPVa_2A7eoi0dRBZlzw0d3zEKEpBnE43OQauKm1iwuBhOv0Hx-lbztck3Jgzh5T8U78vszwfZa5jHwqUUL5J7bLyTv__a4GlQF_7yjTS-lSEhmRKDBPtVXU2R2bAmBzDBwWhf51kI3MTkoeyH5rUq-c5vGjS1tlsass8R8kNmtaj8JEhoOIzwZYTvRgj6yR6rOcbXp3ShCX10f5IAq7o1X4FJrmowwkHQdFoQ_-IwkBGErJnRoKxBj6L5h2pZ1BXEOF8HdJdpPzzjVotpkKIjAGPLKw4ipl4YlJjTdatSh828B3-_UjGuhdWqrIthPaZ8-AV6YFDbNjU-aYHlfOpY3Pw9dvblK_PLumfjwQA7nIZ7iv_EFNmx9gZUZpw0C7tMs59-b4w_8Z1I9nfgd572vff4RCpqMOgbdd3TPCXUCtDpMgmmcgXMmuRtpW7cznsPrtJg9_kWCyORrmPOS7axWf0naEODyzHB9YM67qs-UmNP9cgsJOOxwH81_cA==', 'fleet-ee0d0815', 'stored', NULL, 1798541775.604858, 1798541775.604858);
INSERT INTO public.credentials VALUES (5, '8a5290076db19822eaa4', NULL, 'store-17', 'front', 'pass', 'order-4', 1827485727, 1830077727, NULL, NULL, 0, NULL, NULL, 'fleet-ee0d0815', 'revoked', NULL, 1798541775.6111283, 1798541775.6400352);
INSERT INTO public.credentials VALUES (3, '29954959ca9c352be6da', 'e1f47d439397a12e308885b33d5c596e0576656afc27dd954a932ecccb8f964a', 'store-17', 'front', 'pass', 'order-2', NULL, 1801220115, NULL, 5, 1, 5, 'gAAAAABrM5HP9_EZGIfpdLjBE16_h1yXqtcu3IfeZXZJOwBnox9eTgN4YK7J4ArVYWHZYrDM1pBrMk-hJ1gLt3fHOVheCvItaiPs0dBa2JwWBWeSk6oeNDv7WipJKw3Ytao8dAb7QShaXMfteumUH6CLUTGZB0DLBpNAEhCCnzVPvZdsAmwEwCxQO1h9QQRTdRGorRzDdrN0hcxthyVe7lT_aJsg-7m91YqbYHeQpwyG5M6ib3Bzvj_3-z831A5Mq5dVEQXIOV8m0eVuqr5zuti-26Hvk4Bom91ZzbhyfhXZ3XyTi82QbRW_yDTcYvybEy8qKDUsIUgnOByOL9019NSkGkqzSYoxVanPgs6SXZJ-FVFvFLCeRlkvnnztiAOlB4RFhiSlEqZLl5j3BPrerhNH22wck_nAvntj-ymfFY9By4pWgnPc4LSshYcpkwEpmWfxg8l44cO-82xW1nS8U_9A9l2wJs0D9VpZ4XAPnctWQzILucwv6_w1_otGT7Xbet8nIOmCXggCgomBsBmT1KEIEH35N04K5h8cfoQYhIOBSz4x56JrOFQ=', 'fleet-ee0d0815', 'stored', NULL, 1798541775.5965142, 1798541775.5965142);


--
-- Data for Name: deliveries; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.deliveries VALUES (17, 'webhook-3027fb7d2871b254', 'msg_6a4ebf8ed4824f70ac54549baf7b4467', '{"type": "event.held_open", "timestamp": 1798541834.045, "data": {"iss": "store-17", "iat": 1798541834.045, "event": "held_open", "door": "front", "active": true, "detail": "the door has stood open for 30 s", "epoch": "7ca3c4b7e0080843", "seq": 17}}', false, 6, 1798541834.063043, 1798541898.052107);
INSERT INTO public.deliveries VALUES (16, 'webhook-3027fb7d2871b254', 'msg_b2913f34daa64e66b4cc59de6db8afeb', '{"type": "event.door_opened", "timestamp": 1798541804.013, "data": {"iss": "store-17", "iat": 1798541804.013, "event": "door_opened", "door": "front", "epoch": "7ca3c4b7e0080843", "seq": 16}}', false, 7, 1798541804.0259109, 1798541932.0812852);


--
-- Data for Name: events; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.events VALUES (1, 'store-17', '7ca3c4b7e0080843', 2, 1798541775, 1798541775.465589, 'open', 'confirmed', false, 'front', '75fba40e-4083-4438-931b-9ca73aa6b9f7', 'order-1', NULL, 'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktYjcwYWZkNGIiLCJ0eXAiOiJkb29yLXJlc3VsdCtqd3QifQ.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc3NS40NTgsImNvbW1hbmRfaWQiOiI3NWZiYTQwZS00MDgzLTQ0MzgtOTMxYi05Y2E3M2FhNmI5ZjciLCJhY3Rpb24iOiJvcGVuIiwiZG9vciI6ImZyb250Iiwic3ViIjoib3JkZXItMSIsIm91dGNvbWUiOiJjb25maXJtZWQiLCJldmlkZW5jZSI6ImxvY2siLCJ0aW1pbmdzX21zIjp7InZlcmlmeSI6MC40NSwiY29tbWl0IjoxLjUzLCJ3cml0ZSI6MC42MiwicmVhZGJhY2siOjU0Ljg5LCJ0b3RhbCI6NTcuNTJ9LCJlcG9jaCI6IjdjYTNjNGI3ZTAwODA4NDMiLCJzZXEiOjJ9.qYLYw3zsv8OCXRoahwbZJam_EzlLdHevKp6_EFji6ddAtJ7ffyzWmRoPhJDkVzT4NRfizjJcT9zwpYs3KVgheg');
INSERT INTO public.events VALUES (2, 'store-17', '7ca3c4b7e0080843', 3, 1798541775, 1798541775.5458658, 'grant', 'confirmed', false, 'front', 'f30aaadf-9eee-4529-8f27-15a06101c009', 'cleaner', '5637b3e9913720c12c28', 'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktYjcwYWZkNGIiLCJ0eXAiOiJkb29yLXJlc3VsdCtqd3QifQ.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc3NS41NDIsImNvbW1hbmRfaWQiOiJmMzBhYWFkZi05ZWVlLTQ1MjktOGYyNy0xNWEwNjEwMWMwMDkiLCJhY3Rpb24iOiJncmFudCIsImRvb3IiOiJmcm9udCIsInN1YiI6ImNsZWFuZXIiLCJvdXRjb21lIjoiY29uZmlybWVkIiwiZXZpZGVuY2UiOiJzdG9yZWQiLCJ0aW1pbmdzX21zIjp7InZlcmlmeSI6MC4yMywiY29tbWl0IjowLjY5LCJ0b3RhbCI6My40NX0sImNyZWRlbnRpYWwiOiI1NjM3YjNlOTkxMzcyMGMxMmMyOCIsImVwb2NoIjoiN2NhM2M0YjdlMDA4MDg0MyIsInNlcSI6M30.9J7xq7KiZ0EsBCCo4D38HalClTCpzU8_-IFo7DctqScdflh_8ktndicqF36zz37KRo9suWzTEw-fNO41EZfdPA');
INSERT INTO public.events VALUES (3, 'store-17', '7ca3c4b7e0080843', 4, 1798541775, 1798541775.5820026, 'grant', 'confirmed', false, 'front', '98a760ea-b362-4682-bbd4-6b78b19fb7a4', 'staff', '482d8fee8ec2d76442c1', 'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktYjcwYWZkNGIiLCJ0eXAiOiJkb29yLXJlc3VsdCtqd3QifQ.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc3NS41NzksImNvbW1hbmRfaWQiOiI5OGE3NjBlYS1iMzYyLTQ2ODItYmJkNC02Yjc4YjE5ZmI3YTQiLCJhY3Rpb24iOiJncmFudCIsImRvb3IiOiJmcm9udCIsInN1YiI6InN0YWZmIiwib3V0Y29tZSI6ImNvbmZpcm1lZCIsImV2aWRlbmNlIjoic3RvcmVkIiwidGltaW5nc19tcyI6eyJ2ZXJpZnkiOjAuMjEsImNvbW1pdCI6MC44OCwidG90YWwiOjIuMjV9LCJjcmVkZW50aWFsIjoiNDgyZDhmZWU4ZWMyZDc2NDQyYzEiLCJlcG9jaCI6IjdjYTNjNGI3ZTAwODA4NDMiLCJzZXEiOjR9.LFmv8Zb8npYRdwXt081RSFbz7LQ0kF5LkTAaiuhesoGCITZ0C2tGcgoNo3C4tKGtqFf0bariyZWK4lf7xTo_wg');
INSERT INTO public.events VALUES (4, 'store-17', '7ca3c4b7e0080843', 5, 1798541775, 1798541775.6358008, 'revoke', 'confirmed', false, 'front', '4a9dda1c-a27a-450b-a13c-e438f7679458', 'order-4', '8a5290076db19822eaa4', 'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktYjcwYWZkNGIiLCJ0eXAiOiJkb29yLXJlc3VsdCtqd3QifQ.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc3NS42MzEsImNvbW1hbmRfaWQiOiI0YTlkZGExYy1hMjdhLTQ1MGItYTEzYy1lNDM4Zjc2Nzk0NTgiLCJhY3Rpb24iOiJyZXZva2UiLCJkb29yIjoiZnJvbnQiLCJzdWIiOiJvcmRlci00Iiwib3V0Y29tZSI6ImNvbmZpcm1lZCIsImV2aWRlbmNlIjoic3RvcmVkIiwidGltaW5nc19tcyI6eyJ2ZXJpZnkiOjAuMywiY29tbWl0IjoxLjAxLCJ0b3RhbCI6My4xNX0sImNyZWRlbnRpYWwiOiI4YTUyOTAwNzZkYjE5ODIyZWFhNCIsImVwb2NoIjoiN2NhM2M0YjdlMDA4MDg0MyIsInNlcSI6NX0.6FRotANFhlRA63QUz2phI8xlOSAtedHTiR3qyu1WeihD3zo_NersaDLRLPLYphLdjStqrFOKdvrqw6iJtaTgWw');
INSERT INTO public.events VALUES (5, 'store-17', '7ca3c4b7e0080843', 6, 1798541775, 1798541775.6934433, 'set_schedule', 'confirmed', false, 'front', 'b39b54b3-6e63-4d50-8da4-c0166d931ee3', NULL, NULL, 'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktYjcwYWZkNGIiLCJ0eXAiOiJkb29yLXJlc3VsdCtqd3QifQ.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc3NS42ODIsImNvbW1hbmRfaWQiOiJiMzliNTRiMy02ZTYzLTRkNTAtOGRhNC1jMDE2NmQ5MzFlZTMiLCJhY3Rpb24iOiJzZXRfc2NoZWR1bGUiLCJkb29yIjoiZnJvbnQiLCJvdXRjb21lIjoiY29uZmlybWVkIiwiZXZpZGVuY2UiOiJzdG9yZWQiLCJ0aW1pbmdzX21zIjp7InZlcmlmeSI6MC4zMywiY29tbWl0IjoxNS4wNywidG90YWwiOjE4LjQ1fSwic2NoZWR1bGVfdmVyc2lvbiI6MSwiZXBvY2giOiI3Y2EzYzRiN2UwMDgwODQzIiwic2VxIjo2fQ.ZTTio7hAmA3KTcMqYWTvkYOXyIOKF6v6lf6N5cRDNZ2wWcAod2q52eOE1bDRfGWZOUQ5CNfkD-1C4waMGy5MGw');
INSERT INTO public.events VALUES (6, 'store-17', '7ca3c4b7e0080843', 7, 1798541775, 1798541775.7374706, 'configure', 'confirmed', false, NULL, 'df855942-daa7-436e-a232-bb47a4d199d7', NULL, NULL, 'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktYjcwYWZkNGIiLCJ0eXAiOiJkb29yLXJlc3VsdCtqd3QifQ.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc3NS43MzEsImNvbW1hbmRfaWQiOiJkZjg1NTk0Mi1kYWE3LTQzNmUtYTIzMi1iYjQ3YTRkMTk5ZDciLCJhY3Rpb24iOiJjb25maWd1cmUiLCJvdXRjb21lIjoiY29uZmlybWVkIiwiZXZpZGVuY2UiOiJzdG9yZWQiLCJ0aW1pbmdzX21zIjp7InZlcmlmeSI6MC4zLCJjb21taXQiOjIuODQsInRvdGFsIjo0LjI3fSwiY29uZmlnX3ZlcnNpb24iOjEsImVwb2NoIjoiN2NhM2M0YjdlMDA4MDg0MyIsInNlcSI6N30.9mVLvl96v7joUBPeB3uUF7sNMczweugifOgKpuV2V2xArj9Nzd1k_nOghF428YBhl_35iI49hWf5Vb4SWb_h6Q');
INSERT INTO public.events VALUES (7, 'store-17', '7ca3c4b7e0080843', 8, 1798541775, 1798541775.7459013, 'config_changed', NULL, false, NULL, 'df855942-daa7-436e-a232-bb47a4d199d7', NULL, NULL, 'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktYjcwYWZkNGIiLCJ0eXAiOiJkb29yLWV2ZW50K2p3dCJ9.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc3NS43MzEsImV2ZW50IjoiY29uZmlnX2NoYW5nZWQiLCJjb21tYW5kX2lkIjoiZGY4NTU5NDItZGFhNy00MzZlLWEyMzItYmI0N2E0ZDE5OWQ3IiwiY29uZmlnX3ZlcnNpb24iOjEsImNvbmZpZ19oYXNoIjoiYjQ0YmJlM2U3ZjA2NzI1MiIsImVwb2NoIjoiN2NhM2M0YjdlMDA4MDg0MyIsInNlcSI6OH0.xxSxc7o0Ri2CgPTgsGPmBdO6lzC1hHQe_kLNIUBDh3I8VoM9zIz0_tfDCzZarTi8k9cfi4hbNtAf56RkUNvo5g');
INSERT INTO public.events VALUES (8, 'store-17', '7ca3c4b7e0080843', 9, 1798541776, 1798541776.5612776, 'relocked', NULL, false, 'front', '75fba40e-4083-4438-931b-9ca73aa6b9f7', NULL, NULL, 'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktYjcwYWZkNGIiLCJ0eXAiOiJkb29yLWV2ZW50K2p3dCJ9.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc3Ni41NTYsImV2ZW50IjoicmVsb2NrZWQiLCJkb29yIjoiZnJvbnQiLCJjb21tYW5kX2lkIjoiNzVmYmE0MGUtNDA4My00NDM4LTkzMWItOWNhNzNhYTZiOWY3IiwiZXBvY2giOiI3Y2EzYzRiN2UwMDgwODQzIiwic2VxIjo5fQ.MR_Z7ufmz5wMA6LZjWbykfbZry1Ra4F283QbUbPmqkYTBtD7pHPSB43-uX-yrF9_nr2RRFA3i-uJkeS_QGFuLA');
INSERT INTO public.events VALUES (9, 'store-17', '7ca3c4b7e0080843', 10, 1798541778, 1798541778.8383875, 'presented', 'confirmed', false, 'front', NULL, 'order-2', '29954959ca9c352be6da', 'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktYjcwYWZkNGIiLCJ0eXAiOiJkb29yLWV2ZW50K2p3dCJ9.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc3OC44MzUsImV2ZW50IjoicHJlc2VudGVkIiwiZG9vciI6ImZyb250IiwicmVhZGVyIjoiZW50cmFuY2UiLCJ2aWEiOiJwYXNzIiwiY3JlZGVudGlhbCI6IjI5OTU0OTU5Y2E5YzM1MmJlNmRhIiwic3ViIjoib3JkZXItMiIsIm91dGNvbWUiOiJjb25maXJtZWQiLCJldmlkZW5jZSI6ImxvY2siLCJlcG9jaCI6IjdjYTNjNGI3ZTAwODA4NDMiLCJzZXEiOjEwfQ.2O1Ngfu1OIFMLxmPkcqI7UXPQDNSLgBrIUB6boEkTlOw5u9mHesDHusl0JjlVrIoxMYVuoIANLPBwJEOxFf-TQ');
INSERT INTO public.events VALUES (10, 'store-17', '7ca3c4b7e0080843', 11, 1798541780, 1798541780.9453537, 'relocked', NULL, false, 'front', NULL, NULL, NULL, 'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktYjcwYWZkNGIiLCJ0eXAiOiJkb29yLWV2ZW50K2p3dCJ9.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc4MC45NCwiZXZlbnQiOiJyZWxvY2tlZCIsImRvb3IiOiJmcm9udCIsImVwb2NoIjoiN2NhM2M0YjdlMDA4MDg0MyIsInNlcSI6MTF9.VT7XXDKxtbC2XGo8K-hrNAJ7tMEnUUxeaTVK52RQRHz0AulGsBmpYM_M2GtdYGV58PHoqYcrlfQWSlsZYcalHA');
INSERT INTO public.events VALUES (11, 'store-17', '7ca3c4b7e0080843', 1, 1798541773, 1798541783.4412017, 'started', NULL, false, NULL, NULL, NULL, NULL, 'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktYjcwYWZkNGIiLCJ0eXAiOiJkb29yLWV2ZW50K2p3dCJ9.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc3My4wMjMsImV2ZW50Ijoic3RhcnRlZCIsInZlcnNpb24iOiIwLjEuMCIsImVwb2NoIjoiN2NhM2M0YjdlMDA4MDg0MyIsInNlcSI6MX0.mEzv2O1V03FISnlv6xqY31ISC_Ikl9kOLfNAqT4szkKaXkgzXmKA19oI5Id4FUtNkrkBw9u9AN0lMkzKnISF1w');
INSERT INTO public.events VALUES (22, 'store-17', '7ca3c4b7e0080843', 12, 1798541784, 1798541784.430768, 'open', 'confirmed', false, 'locker-12', 'chat-crhrspsmhqkqjmsemhrfngjqqafanjhf', 'fcmebsqefpbdcscghddergjdhparnncm.deaghbns', NULL, 'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktYjcwYWZkNGIiLCJ0eXAiOiJkb29yLXJlc3VsdCtqd3QifQ.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc4NC40MTgsImNvbW1hbmRfaWQiOiJjaGF0LWNyaHJzcHNtaHFrcWptc2VtaHJmbmdqcXFhZmFuamhmIiwiYWN0aW9uIjoib3BlbiIsImRvb3IiOiJsb2NrZXItMTIiLCJzdWIiOiJmY21lYnNxZWZwYmRjc2NnaGRkZXJnamRocGFybm5jbS5kZWFnaGJucyIsIm91dGNvbWUiOiJjb25maXJtZWQiLCJldmlkZW5jZSI6ImxvY2siLCJ0aW1pbmdzX21zIjp7InZlcmlmeSI6MC4yNywiY29tbWl0IjowLjk3LCJ3cml0ZSI6MjYxLjA5LCJyZWFkYmFjayI6NC45NCwidG90YWwiOjI2Ny4yOX0sImVwb2NoIjoiN2NhM2M0YjdlMDA4MDg0MyIsInNlcSI6MTJ9.jTIwLmM6l4Aq3o6pGo3AIu98LiXnFt-TxftIpWeTH6XAhnFx-WWjnpUZR3kz6S9x0IhXOfTqECzJ908cw4_DzA');
INSERT INTO public.events VALUES (23, 'store-17', '7ca3c4b7e0080843', 13, 1798541786, 1798541786.5611923, 'open', 'failed', false, 'front', 'chat-hmeehckckmegfcjrcrdsfercnpsscbna', 'mcjbmbjmkeagejgdpbrdkqqmdndkgkfm.ngdqhhmr', NULL, 'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktYjcwYWZkNGIiLCJ0eXAiOiJkb29yLXJlc3VsdCtqd3QifQ.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc4Ni41NDUsImNvbW1hbmRfaWQiOiJjaGF0LWhtZWVoY2tja21lZ2ZjanJjcmRzZmVyY25wc3NjYm5hIiwiYWN0aW9uIjoib3BlbiIsImRvb3IiOiJmcm9udCIsInN1YiI6Im1jamJtYmpta2VhZ2VqZ2RwYnJka3FxbWRuZGtna2ZtLm5nZHFoaG1yIiwib3V0Y29tZSI6ImZhaWxlZCIsInJlYXNvbiI6ImxvY2tfZGlkX25vdF9yZWxlYXNlIiwiZGV0YWlsIjoidGhlIGxvY2sgc2Vuc29yIHJlYWQgbG9ja2VkIHRocm91Z2hvdXQgdGhlIHB1bHNlIiwidGltaW5nc19tcyI6eyJ2ZXJpZnkiOjAuMjUsImNvbW1pdCI6Ny4zNCwid3JpdGUiOjEuMTIsInJlYWRiYWNrIjoyMDAzLjEzLCJ0b3RhbCI6MjAxMS44NX0sImVwb2NoIjoiN2NhM2M0YjdlMDA4MDg0MyIsInNlcSI6MTN9.FDK14PIb5oa05W5sdoceyxbHpdtkd6qUlEzO2BMpYjefko80m4GYYRxuKPDu-dywoCf8AFfoCPR24RtWd8jPxw');
INSERT INTO public.events VALUES (24, 'store-17', '7ca3c4b7e0080843', 14, 1798541794, 1798541795.1936862, 'started', NULL, false, NULL, NULL, NULL, NULL, 'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktYjcwYWZkNGIiLCJ0eXAiOiJkb29yLWV2ZW50K2p3dCJ9.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc5NC44MDgsImV2ZW50Ijoic3RhcnRlZCIsInZlcnNpb24iOiIwLjEuMCIsImxhc3Rfc3RvcCI6ImNsZWFuIiwiZG93bl9zaW5jZSI6MTc5ODU0MTc4OS43MTcsImRvd25fc2luY2VfZXhhY3QiOnRydWUsImVwb2NoIjoiN2NhM2M0YjdlMDA4MDg0MyIsInNlcSI6MTR9.N13bMN3zw9HrHFOPr45wb4NEEEUJO0KlfxvYf-YmfOJMD6Pe2R5k-X9Kt50jfPsWRgyWBnCO7Z0geWHjwW0HwQ');
INSERT INTO public.events VALUES (25, 'store-17', '7ca3c4b7e0080843', 15, 1798541799, 1798541799.7060106, 'revoke', 'confirmed', false, 'front', '68b6ed52-eb99-4e35-ac1a-4ebf7beca6d5', NULL, '684f38bde3921e366def', 'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktYjcwYWZkNGIiLCJ0eXAiOiJkb29yLXJlc3VsdCtqd3QifQ.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc5OS42ODksImNvbW1hbmRfaWQiOiI2OGI2ZWQ1Mi1lYjk5LTRlMzUtYWMxYS00ZWJmN2JlY2E2ZDUiLCJhY3Rpb24iOiJyZXZva2UiLCJkb29yIjoiZnJvbnQiLCJvdXRjb21lIjoiY29uZmlybWVkIiwiZXZpZGVuY2UiOiJzdG9yZWQiLCJ0aW1pbmdzX21zIjp7InZlcmlmeSI6MC40NiwiY29tbWl0IjozLjYzLCJ0b3RhbCI6MTEuNjN9LCJjcmVkZW50aWFsIjoiNjg0ZjM4YmRlMzkyMWUzNjZkZWYiLCJlcG9jaCI6IjdjYTNjNGI3ZTAwODA4NDMiLCJzZXEiOjE1fQ.UrchweMm8LlnQrEghD2TTjcIFc2u2EJ0l2lYlBPs3UtEr63iDkfilzWSkkH2cQjTnCe1Z-Q8lif7OzSbz1rGSg');
INSERT INTO public.events VALUES (26, 'store-17', '7ca3c4b7e0080843', 16, 1798541804, 1798541804.0248544, 'door_opened', NULL, false, 'front', NULL, NULL, NULL, 'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktYjcwYWZkNGIiLCJ0eXAiOiJkb29yLWV2ZW50K2p3dCJ9.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTgwNC4wMTMsImV2ZW50IjoiZG9vcl9vcGVuZWQiLCJkb29yIjoiZnJvbnQiLCJlcG9jaCI6IjdjYTNjNGI3ZTAwODA4NDMiLCJzZXEiOjE2fQ.D_lqDdMt9O5YP2bZjNFQ4KObRE8NZNs0Zl3apSEakaEYjA2oJn-cdu481YFtetjs9FOwoXVa4-k8vRXUss_iQQ');
INSERT INTO public.events VALUES (27, 'store-17', '7ca3c4b7e0080843', 17, 1798541834, 1798541834.0621395, 'held_open', NULL, true, 'front', NULL, NULL, NULL, 'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktYjcwYWZkNGIiLCJ0eXAiOiJkb29yLWV2ZW50K2p3dCJ9.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTgzNC4wNDUsImV2ZW50IjoiaGVsZF9vcGVuIiwiZG9vciI6ImZyb250IiwiYWN0aXZlIjp0cnVlLCJkZXRhaWwiOiJ0aGUgZG9vciBoYXMgc3Rvb2Qgb3BlbiBmb3IgMzAgcyIsImVwb2NoIjoiN2NhM2M0YjdlMDA4MDg0MyIsInNlcSI6MTd9.3NF5m0AwlZu5ansX4VrkodfEqxsnsSHFFe2FPsHR0-reimfyTtQPXzNDU_T17OAB_SCKquFbPf1ztFUP77Nddw');


--
-- Data for Name: fleet_version; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.fleet_version VALUES ('2');


--
-- Data for Name: gateways; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.gateways VALUES ('store-17', 'West Street 西街店', '{"gateway": "store-17", "doors": ["front", "locker-12"], "keys": [{"kty": "EC", "crv": "P-256", "x": "b4vhRd8JmY2h9FUmXMpPnlrgWI4slUQBGanp4BtIyPM", "y": "PQ6cbwcPivZ30bdtl8Bb5aw-L4usEvL21hYX9OlN4sk", "kid": "gateway-b70afd4b"}]}', 1, 1798541774.8275645, false, 1798541834.1088672, 1798541913.1989381, '{"iss": "store-17", "iat": 1798541834.102, "clock_trusted": true, "online": true, "version": "0.1.0", "features": ["configure", "grant", "inspect", "key_doors", "pass", "revoke", "set_schedule"], "key_ids": ["fleet-ee0d0815", "assistant-994edf7c", "recovery-536c0e12"], "keys_version": 0, "config_version": 1, "config_hash": "b44bbe3e7f067252", "epoch": "7ca3c4b7e0080843", "seq": 17, "alarms": [], "doors": {"front": {"lock": "locked", "contact": "open", "mode": "normal", "schedule_version": 1, "alarms": ["held_open"]}, "locker-12": {"lock": "released", "contact": "unknown", "mode": "normal", "alarms": []}}, "readers": {"entrance": {"online": true, "alarms": []}}}', true, false, '7ca3c4b7e0080843', 17, 1, 17, NULL);


--
-- Data for Name: service; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.service VALUES ('80c1fb3ddd15', 1, '5b58f9ff97084f3b8af2e86ca2714ecf', 0, false);


--
-- Data for Name: wishes; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.wishes VALUES (1, 'store-17', 'grant', 'front', '5637b3e9913720c12c28', '{}', NULL, 'stored', NULL, NULL, 'backend', 'fleet-ee0d0815', 'f30aaadf-9eee-4529-8f27-15a06101c009', false, 1, NULL, 1798541775.5099778, 1798541775.5501125);
INSERT INTO public.wishes VALUES (2, 'store-17', 'grant', 'front', '482d8fee8ec2d76442c1', '{}', NULL, 'stored', NULL, NULL, 'backend', 'fleet-ee0d0815', '98a760ea-b362-4682-bbd4-6b78b19fb7a4', false, 1, NULL, 1798541775.563695, 1798541775.587998);
INSERT INTO public.wishes VALUES (3, 'store-17', 'revoke', 'front', '8a5290076db19822eaa4', '{}', NULL, 'stored', NULL, NULL, 'backend', 'fleet-ee0d0815', '4a9dda1c-a27a-450b-a13c-e438f7679458', false, 1, NULL, 1798541775.6210294, 1798541775.6400352);
INSERT INTO public.wishes VALUES (4, 'store-17', 'set_schedule', 'front', NULL, '{"hours": {"time_zone": "Asia/Shanghai", "weekly": [{"days": ["sun"], "from": "03:00", "to": "03:01"}]}}', 1, 'stored', NULL, NULL, 'backend', 'fleet-ee0d0815', 'b39b54b3-6e63-4d50-8da4-c0166d931ee3', false, 1, NULL, 1798541775.654246, 1798541775.700879);
INSERT INTO public.wishes VALUES (5, 'store-17', 'configure', NULL, NULL, '{"settings": {"doors": {"front": {"pulse_s": 2}}}}', 1, 'stored', NULL, NULL, 'backend', 'fleet-ee0d0815', 'df855942-daa7-436e-a232-bb47a4d199d7', false, 1, NULL, 1798541775.7175968, 1798541775.7410734);
INSERT INTO public.wishes VALUES (6, 'store-17', 'lockdown', 'locker-12', NULL, '{"sub": "repair"}', NULL, 'pending', NULL, NULL, 'backend', 'fleet-ee0d0815', '770aeae9-d718-4e26-92b0-2cc0ec993bc8', false, 1, 1798541863.974276, 1798541862.9531949, 1798541862.9531949);


--
-- Name: audit_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.audit_id_seq', 16, true);


--
-- Name: credentials_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.credentials_id_seq', 5, true);


--
-- Name: deliveries_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.deliveries_id_seq', 18, true);


--
-- Name: events_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.events_id_seq', 27, true);


--
-- Name: wishes_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.wishes_id_seq', 6, true);


--
-- Name: api_keys api_keys_digest_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.api_keys
    ADD CONSTRAINT api_keys_digest_key UNIQUE (digest);


--
-- Name: api_keys api_keys_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.api_keys
    ADD CONSTRAINT api_keys_pkey PRIMARY KEY (name);


--
-- Name: audit audit_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (id);


--
-- Name: commands commands_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.commands
    ADD CONSTRAINT commands_pkey PRIMARY KEY (id);


--
-- Name: commands commands_request_key_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.commands
    ADD CONSTRAINT commands_request_key_key UNIQUE (request_key);


--
-- Name: conditions conditions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.conditions
    ADD CONSTRAINT conditions_pkey PRIMARY KEY (gateway, name, door, source);


--
-- Name: console_attempts console_attempts_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.console_attempts
    ADD CONSTRAINT console_attempts_pkey PRIMARY KEY (name_digest, address);


--
-- Name: console_sessions console_sessions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.console_sessions
    ADD CONSTRAINT console_sessions_pkey PRIMARY KEY (digest);


--
-- Name: console_users console_users_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.console_users
    ADD CONSTRAINT console_users_pkey PRIMARY KEY (name);


--
-- Name: credentials credentials_credential_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.credentials
    ADD CONSTRAINT credentials_credential_key UNIQUE (credential);


--
-- Name: credentials credentials_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.credentials
    ADD CONSTRAINT credentials_pkey PRIMARY KEY (id);


--
-- Name: credentials credentials_request_key_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.credentials
    ADD CONSTRAINT credentials_request_key_key UNIQUE (request_key);


--
-- Name: deliveries deliveries_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_pkey PRIMARY KEY (id);


--
-- Name: events events_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (id);


--
-- Name: fleet_version fleet_version_pkc; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.fleet_version
    ADD CONSTRAINT fleet_version_pkc PRIMARY KEY (version_num);


--
-- Name: gateways gateways_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.gateways
    ADD CONSTRAINT gateways_pkey PRIMARY KEY (id);


--
-- Name: service service_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.service
    ADD CONSTRAINT service_pkey PRIMARY KEY (instance);


--
-- Name: wishes wishes_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.wishes
    ADD CONSTRAINT wishes_pkey PRIMARY KEY (id);


--
-- Name: commands_to_settle; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX commands_to_settle ON public.commands USING btree (settle_at, gateway);


--
-- Name: credentials_of_a_store; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX credentials_of_a_store ON public.credentials USING btree (gateway, id);


--
-- Name: deliveries_due; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX deliveries_due ON public.deliveries USING btree (receiver, due_at);


--
-- Name: events_of_a_store; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX events_of_a_store ON public.events USING btree (gateway, id);


--
-- Name: events_once; Type: INDEX; Schema: public; Owner: -
--

CREATE UNIQUE INDEX events_once ON public.events USING btree (gateway, epoch, seq);


--
-- Name: gateways_behind; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX gateways_behind ON public.gateways USING btree (id) WHERE (seq > complete_to);


--
-- Name: ix_audit_at; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_audit_at ON public.audit USING btree (at);


--
-- Name: ix_audit_gateway; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_audit_gateway ON public.audit USING btree (gateway);


--
-- Name: ix_commands_created_at; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_commands_created_at ON public.commands USING btree (created_at);


--
-- Name: ix_conditions_active; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_conditions_active ON public.conditions USING btree (active);


--
-- Name: ix_events_command_id; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_events_command_id ON public.events USING btree (command_id);


--
-- Name: ix_events_received_at; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_events_received_at ON public.events USING btree (received_at);


--
-- Name: ix_gateways_alert_at; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_gateways_alert_at ON public.gateways USING btree (alert_at);


--
-- Name: ix_gateways_revision; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_gateways_revision ON public.gateways USING btree (revision);


--
-- Name: ix_wishes_due_at; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_wishes_due_at ON public.wishes USING btree (due_at);


--
-- Name: wishes_of_a_store; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX wishes_of_a_store ON public.wishes USING btree (gateway, state, action);


--
-- Name: console_sessions console_sessions_name_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.console_sessions
    ADD CONSTRAINT console_sessions_name_fkey FOREIGN KEY (name) REFERENCES public.console_users(name) ON DELETE CASCADE;


--
-- Name: credentials credentials_gateway_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.credentials
    ADD CONSTRAINT credentials_gateway_fkey FOREIGN KEY (gateway) REFERENCES public.gateways(id) ON DELETE CASCADE;


--
-- Name: wishes wishes_gateway_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.wishes
    ADD CONSTRAINT wishes_gateway_fkey FOREIGN KEY (gateway) REFERENCES public.gateways(id) ON DELETE CASCADE;


--
-- PostgreSQL database dump complete
--

\unrestrict N8hrUTGYPIAeIf03hGh9FX3G0KRBNOvtqA8prWn9k6mtEm1RMzMy8W4TxVQPS6s

