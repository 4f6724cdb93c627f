--
-- PostgreSQL database dump
--

\restrict fEnKhYPIfddoWNKz8QGZVAYvRzsx6uYlyhLlPMJhNE5jia9UkijNU0lnbhJC6SM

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
-- Name: alembic_version; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);


--
-- Name: audit; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.audit (
    id integer NOT NULL,
    command_id text NOT NULL,
    customer text NOT NULL,
    at double precision NOT NULL,
    step text NOT NULL,
    detail text NOT NULL,
    ms double precision
);


--
-- Name: audit_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.audit_id_seq
    AS integer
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
-- Name: bookings; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.bookings (
    id text NOT NULL,
    customer text NOT NULL,
    store text NOT NULL,
    seat integer NOT NULL,
    starts_at double precision NOT NULL,
    ends_at double precision NOT NULL,
    doors json
);


--
-- Name: customers; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.customers (
    id text NOT NULL,
    phone text NOT NULL
);


--
-- Name: openings; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.openings (
    command_id text NOT NULL,
    request text NOT NULL,
    customer text NOT NULL,
    gateway text NOT NULL,
    door text NOT NULL,
    sub text NOT NULL,
    at double precision NOT NULL,
    expires_at double precision NOT NULL,
    claims json
);


--
-- Name: passes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.passes (
    command_id text NOT NULL,
    credential text NOT NULL,
    customer text NOT NULL,
    booking text NOT NULL,
    gateway text NOT NULL,
    door text NOT NULL,
    valid_until double precision NOT NULL,
    token text NOT NULL,
    offer text NOT NULL,
    state text NOT NULL
);


--
-- Name: stores; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.stores (
    id text NOT NULL,
    name text NOT NULL,
    gateway text NOT NULL,
    door text NOT NULL,
    time_zone text NOT NULL,
    seats integer NOT NULL
);


--
-- Name: turns; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.turns (
    command_id text NOT NULL,
    customer text NOT NULL,
    "position" integer NOT NULL,
    at double precision NOT NULL,
    text text NOT NULL,
    leased_until double precision NOT NULL,
    reply text,
    memory json
);


--
-- Name: audit id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.audit ALTER COLUMN id SET DEFAULT nextval('public.audit_id_seq'::regclass);


--
-- Data for Name: alembic_version; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.alembic_version VALUES ('2');


--
-- Data for Name: audit; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.audit VALUES (1, 'chat-genrdjqdrkjnqkasajgkbngscsgeadfk', 'customer-1', 1798541784.058481, 'intent', 'request; a request to open stands', NULL);
INSERT INTO public.audit VALUES (2, 'chat-genrdjqdrkjnqkasajgkbngscsgeadfk', 'customer-1', 1798541784.0721219, 'proposal', 'no call (32 characters of text)', 0.9);
INSERT INTO public.audit VALUES (3, 'chat-genrdjqdrkjnqkasajgkbngscsgeadfk', 'customer-1', 1798541784.0804853, 'checks', 'refused: number_missing', NULL);
INSERT INTO public.audit VALUES (4, 'chat-genrdjqdrkjnqkasajgkbngscsgeadfk', 'customer-1', 1798541784.0856564, 'reply', '请发送您预约时使用的手机号。', NULL);
INSERT INTO public.audit VALUES (5, 'chat-crhrspsmhqkqjmsemhrfngjqqafanjhf', 'customer-1', 1798541784.1211398, 'intent', 'other; a request to open stands', NULL);
INSERT INTO public.audit VALUES (6, 'chat-crhrspsmhqkqjmsemhrfngjqqafanjhf', 'customer-1', 1798541784.1260185, 'proposal', 'openDoor({"tel": "138****0001"})', 0.4);
INSERT INTO public.audit VALUES (7, 'chat-crhrspsmhqkqjmsemhrfngjqqafanjhf', 'customer-1', 1798541784.1343832, 'checks', 'signed in, booked now at west, agreed', 7.3);
INSERT INTO public.audit VALUES (8, 'chat-crhrspsmhqkqjmsemhrfngjqqafanjhf', 'customer-1', 1798541784.148791, 'command', 'stored, to open store-17/locker-12', 12.2);
INSERT INTO public.audit VALUES (9, 'chat-crhrspsmhqkqjmsemhrfngjqqafanjhf', 'customer-1', 1798541784.4258778, 'readback', 'confirmed: lock', 276);
INSERT INTO public.audit VALUES (10, 'chat-crhrspsmhqkqjmsemhrfngjqqafanjhf', 'customer-1', 1798541784.445273, 'reply', 'Locker 12: 门已打开，请现在推门进入，几秒后会重新上锁。', NULL);
INSERT INTO public.audit VALUES (11, 'chat-hmeehckckmegfcjrcrdsfercnpsscbna', 'customer-2', 1798541784.5099206, 'intent', 'request; a request to open stands', NULL);
INSERT INTO public.audit VALUES (12, 'chat-hmeehckckmegfcjrcrdsfercnpsscbna', 'customer-2', 1798541784.5138729, 'proposal', 'openDoor({"tel": "138****0002"})', 0.4);
INSERT INTO public.audit VALUES (13, 'chat-hmeehckckmegfcjrcrdsfercnpsscbna', 'customer-2', 1798541784.5204847, 'checks', 'signed in, booked now at west, agreed', 5.5);
INSERT INTO public.audit VALUES (14, 'chat-hmeehckckmegfcjrcrdsfercnpsscbna', 'customer-2', 1798541784.52905, 'command', 'stored, to open store-17/front', 3.3);
INSERT INTO public.audit VALUES (15, 'chat-hmeehckckmegfcjrcrdsfercnpsscbna', 'customer-2', 1798541786.5542314, 'readback', 'failed: lock_did_not_release', 2021.3);
INSERT INTO public.audit VALUES (16, 'chat-hmeehckckmegfcjrcrdsfercnpsscbna', 'customer-2', 1798541786.5799577, 'reply', 'Opening failed: the lock did not release. Take your weight off the door and write "open the door" to retry, or contact the store''s staff (****).', NULL);
INSERT INTO public.audit VALUES (17, 'chat-sjpnjscchfqqmqadrqrqkfsskkqjbkmd', 'customer-2', 1798541790.427423, 'intent', 'request; a request to open stands', NULL);
INSERT INTO public.audit VALUES (18, 'chat-sjpnjscchfqqmqadrqrqkfsskkqjbkmd', 'customer-2', 1798541790.4343219, 'proposal', 'openDoor({"tel": "138****0002"})', 0.5);
INSERT INTO public.audit VALUES (19, 'chat-sjpnjscchfqqmqadrqrqkfsskkqjbkmd', 'customer-2', 1798541790.4450142, 'checks', 'signed in, booked now at west, agreed', 9.7);
INSERT INTO public.audit VALUES (20, 'chat-sjpnjscchfqqmqadrqrqkfsskkqjbkmd', 'customer-2', 1798541791.9619386, 'pass', 'for store-17/front, until 2026-12-29 20:56', 12.9);
INSERT INTO public.audit VALUES (21, 'chat-sjpnjscchfqqmqadrqrqkfsskkqjbkmd', 'customer-2', 1798541791.9790711, 'checks', 'refused: not_connected', 1543.8);
INSERT INTO public.audit VALUES (22, 'chat-sjpnjscchfqqmqadrqrqkfsskkqjbkmd', 'customer-2', 1798541792.2066078, 'reply', 'I cannot reach the store, so nothing was sent to the door. Please try again, or contact the store''s staff (****).
You can use this pass instead: hold the code in front of the scanner at the door. It is valid until 20:56.', NULL);
INSERT INTO public.audit VALUES (23, 'chat-sjpnjscchfqqmqadrqrqkfsskkqjbkmd', 'customer-2', 1798541799.6576748, 'pass', 'its booking is gone, so it is being revoked', NULL);
INSERT INTO public.audit VALUES (24, 'chat-sjpnjscchfqqmqadrqrqkfsskkqjbkmd', 'customer-2', 1798541799.7268548, 'pass', 'revoked: the store has confirmed it', NULL);
INSERT INTO public.audit VALUES (25, 'chat-ejjfrhrdkmkqasnncrecfpqkpepaefjn', 'customer-1', 1798541836.7719846, 'intent', 'request; a request to open stands', NULL);
INSERT INTO public.audit VALUES (26, 'chat-ejjfrhrdkmkqasnncrecfpqkpepaefjn', 'customer-1', 1798541836.782684, 'proposal', 'openDoor({"tel": "138****0001"})', 0.5);
INSERT INTO public.audit VALUES (27, 'chat-ejjfrhrdkmkqasnncrecfpqkpepaefjn', 'customer-1', 1798541836.8033435, 'checks', 'signed in, booked now at west, agreed', 18.1);
INSERT INTO public.audit VALUES (28, 'chat-ejjfrhrdkmkqasnncrecfpqkpepaefjn', 'customer-1', 1798541836.8212457, 'command', 'stored, to open store-17/front', 7.4);
INSERT INTO public.audit VALUES (29, 'chat-ejjfrhrdkmkqasnncrecfpqkpepaefjn', 'customer-1', 1798541852.815904, 'readback', 'unknown: no_answer', 15986.4);
INSERT INTO public.audit VALUES (30, 'chat-ejjfrhrdkmkqasnncrecfpqkpepaefjn', 'customer-1', 1798541852.8426523, 'pass', 'for store-17/front, until 2026-12-29 20:57', 8);
INSERT INTO public.audit VALUES (31, 'chat-ejjfrhrdkmkqasnncrecfpqkpepaefjn', 'customer-1', 1798541853.0570004, 'reply', '大门: 开门结果未确认：无法确认门锁是否动作。如果您还在门外，请发送“开门”重试，或联系门店工作人员 (****)。
您可以改用这个通行码：请把二维码对准门口的扫码器。有效期至 20:57。', NULL);
INSERT INTO public.audit VALUES (32, 'chat-bmghqpkeddsheeknmgsfhmccaprrrjpf', 'customer-2', 1798541853.7631176, 'intent', 'request; a request to open stands', NULL);
INSERT INTO public.audit VALUES (33, 'chat-bmghqpkeddsheeknmgsfhmccaprrrjpf', 'customer-2', 1798541853.7685418, 'proposal', 'openDoor({"tel": "138****0002"})', 0.5);
INSERT INTO public.audit VALUES (34, 'chat-bmghqpkeddsheeknmgsfhmccaprrrjpf', 'customer-2', 1798541853.774305, 'checks', 'signed in, booked now at west, agreed', 4.6);
INSERT INTO public.audit VALUES (35, 'chat-bmghqpkeddsheeknmgsfhmccaprrrjpf', 'customer-2', 1798541855.2835298, 'pass', 'for store-17/front, until 2026-12-29 20:57', 3.5);
INSERT INTO public.audit VALUES (36, 'chat-bmghqpkeddsheeknmgsfhmccaprrrjpf', 'customer-2', 1798541855.2917528, 'checks', 'refused: not_connected', 1522);
INSERT INTO public.audit VALUES (37, 'chat-bmghqpkeddsheeknmgsfhmccaprrrjpf', 'customer-2', 1798541855.3702698, 'reply', 'I cannot reach the store, so nothing was sent to the door. Please try again, or contact the store''s staff (****).
You can use this pass instead: hold the code in front of the scanner at the door. It is valid until 20:57.', NULL);
INSERT INTO public.audit VALUES (38, 'chat-bmghqpkeddsheeknmgsfhmccaprrrjpf', 'customer-2', 1798541859.9249983, 'pass', 'its booking is gone, so it is being revoked', NULL);


--
-- Data for Name: bookings; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.bookings VALUES ('91776adf-d177-48b7-98fa-82a13cca6ba3', 'customer-1', 'west', 1, 1798541765.592825, 1830164165.592825, '[{"id": "front", "name": "", "aliases": []}, {"id": "locker-12", "name": "Locker 12", "aliases": ["12\u53f7\u67dc"]}]');
INSERT INTO public.bookings VALUES ('e2d51b8d-0c31-4736-b3f6-ae6697e3a30f', 'customer-1', 'west', 1, 4070912400, 4102534800, NULL);
INSERT INTO public.bookings VALUES ('7685eb0d-7248-41d3-8465-d69bad1c9943', 'customer-2', 'west', 2, 1798541862.542721, 1830164262.542721, NULL);


--
-- Data for Name: customers; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.customers VALUES ('customer-1', '13800000001');
INSERT INTO public.customers VALUES ('customer-2', '13800000002');


--
-- Data for Name: openings; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.openings VALUES ('chat-crhrspsmhqkqjmsemhrfngjqqafanjhf', 'chat-genrdjqdrkjnqkasajgkbngscsgeadfk', 'customer-1', 'store-17', 'locker-12', 'fcmebsqefpbdcscghddergjdhparnncm.deaghbns', 1798541784.1364293, 1798541794.136, '{"iss": "store-17", "iat": 1798541784.418, "command_id": "chat-crhrspsmhqkqjmsemhrfngjqqafanjhf", "action": "open", "door": "locker-12", "sub": "fcmebsqefpbdcscghddergjdhparnncm.deaghbns", "outcome": "confirmed", "evidence": "lock", "timings_ms": {"verify": 0.27, "commit": 0.97, "write": 261.09, "readback": 4.94, "total": 267.29}, "epoch": "7ca3c4b7e0080843", "seq": 12}');
INSERT INTO public.openings VALUES ('chat-hmeehckckmegfcjrcrdsfercnpsscbna', 'chat-hmeehckckmegfcjrcrdsfercnpsscbna', 'customer-2', 'store-17', 'front', 'mcjbmbjmkeagejgdpbrdkqqmdndkgkfm.ngdqhhmr', 1798541784.5256026, 1798541794.526, '{"iss": "store-17", "iat": 1798541786.545, "command_id": "chat-hmeehckckmegfcjrcrdsfercnpsscbna", "action": "open", "door": "front", "sub": "mcjbmbjmkeagejgdpbrdkqqmdndkgkfm.ngdqhhmr", "outcome": "failed", "reason": "lock_did_not_release", "detail": "the lock sensor read locked throughout the pulse", "timings_ms": {"verify": 0.25, "commit": 7.34, "write": 1.12, "readback": 2003.13, "total": 2011.85}, "epoch": "7ca3c4b7e0080843", "seq": 13}');
INSERT INTO public.openings VALUES ('chat-ejjfrhrdkmkqasnncrecfpqkpepaefjn', 'chat-ejjfrhrdkmkqasnncrecfpqkpepaefjn', 'customer-1', 'store-17', 'front', 'fcmebsqefpbdcscghddergjdhparnncm.kkqabgmg', 1798541836.8136227, 1798541846.814, NULL);


--
-- Data for Name: passes; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.passes VALUES ('chat-sjpnjscchfqqmqadrqrqkfsskkqjbkmd', '684f38bde3921e366def', 'customer-2', 'f71fde6d-7c8e-4ca3-89dc-4e5d508e38bd', 'store-17', 'front', 1798548991, 'eyJhbGciOiJFUzI1NiIsImtpZCI6ImFzc2lzdGFudC05OTRlZGY3YyIsInR5cCI6ImRvb3ItcGFzcytqd3QifQ.eyJqdGkiOiI2ODRmMzhiZGUzOTIxZTM2NmRlZiIsImF1ZCI6InN0b3JlLTE3IiwiZG9vciI6ImZyb250Iiwic3ViIjoibWNqYm1iam1rZWFnZWpnZHBicmRrcXFtZG5ka2drZm0iLCJpYXQiOjE3OTg1NDE3OTEsIm5iZiI6MTc5ODU0MTc5MSwiZXhwIjoxNzk4NTQ4OTkxfQ.F9pIGnfX12umlDEFLYhMdNH4WpY9nYI3sS_rHVfyEy2rScGz_Qa43nh_Ix4UFDf-IxQjLSMQ8t7kmngG_vbmcA', 'You can use this pass instead: hold the code in front of the scanner at the door. It is valid until 20:56.', 'revoked');
INSERT INTO public.passes VALUES ('chat-ejjfrhrdkmkqasnncrecfpqkpepaefjn', 'fdb874ee22dd2c5dbf07', 'customer-1', '91776adf-d177-48b7-98fa-82a13cca6ba3', 'store-17', 'front', 1798549052, 'eyJhbGciOiJFUzI1NiIsImtpZCI6ImFzc2lzdGFudC05OTRlZGY3YyIsInR5cCI6ImRvb3ItcGFzcytqd3QifQ.eyJqdGkiOiJmZGI4NzRlZTIyZGQyYzVkYmYwNyIsImF1ZCI6InN0b3JlLTE3IiwiZG9vciI6ImZyb250Iiwic3ViIjoiZmNtZWJzcWVmcGJkY3NjZ2hkZGVyZ2pkaHBhcm5uY20iLCJpYXQiOjE3OTg1NDE4NTIsIm5iZiI6MTc5ODU0MTg1MiwiZXhwIjoxNzk4NTQ5MDUyfQ.53K489EQPUCZUhU39I1mqdF5xb3j9V_PRLI6DPihbmDLkOgCs89kKBOZm84O3G2k7Fj1UGYbKgssz3b3UqWgcQ', '您可以改用这个通行码：请把二维码对准门口的扫码器。有效期至 20:57。', 'issued');
INSERT INTO public.passes VALUES ('chat-bmghqpkeddsheeknmgsfhmccaprrrjpf', '44494c18a85f5bd79748', 'customer-2', 'ebf5d8a7-9866-4f41-b428-5e727f46fec8', 'store-17', 'front', 1798549055, 'eyJhbGciOiJFUzI1NiIsImtpZCI6ImFzc2lzdGFudC05OTRlZGY3YyIsInR5cCI6ImRvb3ItcGFzcytqd3QifQ.eyJqdGkiOiI0NDQ5NGMxOGE4NWY1YmQ3OTc0OCIsImF1ZCI6InN0b3JlLTE3IiwiZG9vciI6ImZyb250Iiwic3ViIjoibWNqYm1iam1rZWFnZWpnZHBicmRrcXFtZG5ka2drZm0iLCJpYXQiOjE3OTg1NDE4NTUsIm5iZiI6MTc5ODU0MTg1NSwiZXhwIjoxNzk4NTQ5MDU1fQ.6FrxDZ744x-AHlTtwenyoLDdFFE7MthdQRSrxdTiMYWl7RxP4ZfPcqeCsuycXzhXtepWmmas0cCmnPd_P37yhA', 'You can use this pass instead: hold the code in front of the scanner at the door. It is valid until 20:57.', 'revoking');


--
-- Data for Name: stores; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.stores VALUES ('west', 'West Street', 'store-17', 'front', 'Asia/Shanghai', 20);


--
-- Data for Name: turns; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.turns VALUES ('chat-genrdjqdrkjnqkasajgkbngscsgeadfk', 'customer-1', 1, 1798541783.9966812, '帮我开一下12号柜', 0, '请发送您预约时使用的手机号。', '{"language": "zh", "request": "chat-genrdjqdrkjnqkasajgkbngscsgeadfk", "door": "locker-12", "asked_to_open": false, "asked_which_door": false, "offer": null, "may_retry": false, "door_pending": true, "buttons": [], "answered_at": 1798541784.0818043, "dialect": "json", "messages": [{"role": "assistant", "content": "{\"action\": \"answer\", \"text\": \"\u8bf7\u53d1\u9001\u60a8\u9884\u7ea6\u65f6\u4f7f\u7528\u7684\u624b\u673a\u53f7\u3002\"}"}]}');
INSERT INTO public.turns VALUES ('chat-crhrspsmhqkqjmsemhrfngjqqafanjhf', 'customer-1', 2, 1798541784.104889, '13800000001', 0, 'Locker 12: 门已打开，请现在推门进入，几秒后会重新上锁。', '{"language": "zh", "request": null, "door": "locker-12", "asked_to_open": false, "asked_which_door": false, "offer": null, "may_retry": false, "door_pending": false, "buttons": [], "answered_at": 1798541784.4450264, "dialect": "json", "messages": [{"role": "assistant", "content": "{\"action\": \"tool_call\", \"name\": \"openDoor\", \"arguments\": {\"tel\": \"13800000001\"}}"}, {"role": "user", "content": "{\"action\": \"tool_result\", \"id\": \"call_d69fae4c1cfa424f\", \"name\": \"openDoor\", \"result\": {\"status\": \"confirmed\", \"reason\": \"lock\", \"message\": \"Locker 12: \u95e8\u5df2\u6253\u5f00\uff0c\u8bf7\u73b0\u5728\u63a8\u95e8\u8fdb\u5165\uff0c\u51e0\u79d2\u540e\u4f1a\u91cd\u65b0\u4e0a\u9501\u3002\"}}"}, {"role": "assistant", "content": "{\"action\": \"answer\", \"text\": \"Locker 12: \u95e8\u5df2\u6253\u5f00\uff0c\u8bf7\u73b0\u5728\u63a8\u95e8\u8fdb\u5165\uff0c\u51e0\u79d2\u540e\u4f1a\u91cd\u65b0\u4e0a\u9501\u3002\"}"}]}');
INSERT INTO public.turns VALUES ('chat-bmghqpkeddsheeknmgsfhmccaprrrjpf', 'customer-2', 3, 1798541853.7247953, 'Please open the door, 13800000002', 0, 'I cannot reach the store, so nothing was sent to the door. Please try again, or contact the store''s staff (400-000-0000).
You can use this pass instead: hold the code in front of the scanner at the door. It is valid until 20:57.', '{"language": "en", "request": "chat-bmghqpkeddsheeknmgsfhmccaprrrjpf", "door": null, "asked_to_open": false, "asked_which_door": false, "offer": null, "may_retry": true, "door_pending": true, "buttons": [{"label": "Open the door", "text": "[Open the door]"}], "answered_at": 1798541855.292656, "dialect": "json", "messages": [{"role": "assistant", "content": "{\"action\": \"tool_call\", \"name\": \"openDoor\", \"arguments\": {\"tel\": \"13800000002\"}}"}, {"role": "user", "content": "{\"action\": \"tool_result\", \"id\": \"call_65dd1ba34e57347b\", \"name\": \"openDoor\", \"result\": {\"status\": \"refused\", \"reason\": \"not_connected\", \"message\": \"I cannot reach the store, so nothing was sent to the door. Please try again, or contact the store''s staff (400-000-0000).\\nYou can use this pass instead: hold the code in front of the scanner at the door. It is valid until 20:57.\"}}"}, {"role": "assistant", "content": "{\"action\": \"answer\", \"text\": \"I cannot reach the store, so nothing was sent to the door. Please try again, or contact the store''s staff (400-000-0000).\\nYou can use this pass instead: hold the code in front of the scanner at the door. It is valid until 20:57.\"}"}]}');
INSERT INTO public.turns VALUES ('chat-hmeehckckmegfcjrcrdsfercnpsscbna', 'customer-2', 1, 1798541784.4843397, 'Please open the door, 13800000002', 0, 'Opening failed: the lock did not release. Take your weight off the door and write "open the door" to retry, or contact the store''s staff (400-000-0000).', '{"language": "en", "request": null, "door": null, "asked_to_open": false, "asked_which_door": false, "offer": null, "may_retry": true, "door_pending": true, "buttons": [{"label": "Open the door", "text": "[Open the door]"}], "answered_at": 1798541786.572851, "dialect": "json", "messages": [{"role": "assistant", "content": "{\"action\": \"tool_call\", \"name\": \"openDoor\", \"arguments\": {\"tel\": \"13800000002\"}}"}, {"role": "user", "content": "{\"action\": \"tool_result\", \"id\": \"call_db9e494eff0b1cb6\", \"name\": \"openDoor\", \"result\": {\"status\": \"failed\", \"reason\": \"lock_did_not_release\", \"message\": \"Opening failed: the lock did not release. Take your weight off the door and write \\\"open the door\\\" to retry, or contact the store''s staff (400-000-0000).\"}}"}, {"role": "assistant", "content": "{\"action\": \"answer\", \"text\": \"Opening failed: the lock did not release. Take your weight off the door and write \\\"open the door\\\" to retry, or contact the store''s staff (400-000-0000).\"}"}]}');
INSERT INTO public.turns VALUES ('chat-sjpnjscchfqqmqadrqrqkfsskkqjbkmd', 'customer-2', 2, 1798541790.4123545, 'Please open the door, 13800000002', 0, 'I cannot reach the store, so nothing was sent to the door. Please try again, or contact the store''s staff (400-000-0000).
You can use this pass instead: hold the code in front of the scanner at the door. It is valid until 20:56.', '{"language": "en", "request": "chat-sjpnjscchfqqmqadrqrqkfsskkqjbkmd", "door": null, "asked_to_open": false, "asked_which_door": false, "offer": null, "may_retry": true, "door_pending": true, "buttons": [{"label": "Open the door", "text": "[Open the door]"}], "answered_at": 1798541791.9799614, "dialect": "json", "messages": [{"role": "assistant", "content": "{\"action\": \"tool_call\", \"name\": \"openDoor\", \"arguments\": {\"tel\": \"13800000002\"}}"}, {"role": "user", "content": "{\"action\": \"tool_result\", \"id\": \"call_7b6b88f82bad27b5\", \"name\": \"openDoor\", \"result\": {\"status\": \"refused\", \"reason\": \"not_connected\", \"message\": \"I cannot reach the store, so nothing was sent to the door. Please try again, or contact the store''s staff (400-000-0000).\\nYou can use this pass instead: hold the code in front of the scanner at the door. It is valid until 20:56.\"}}"}, {"role": "assistant", "content": "{\"action\": \"answer\", \"text\": \"I cannot reach the store, so nothing was sent to the door. Please try again, or contact the store''s staff (400-000-0000).\\nYou can use this pass instead: hold the code in front of the scanner at the door. It is valid until 20:56.\"}"}]}');
INSERT INTO public.turns VALUES ('chat-ejjfrhrdkmkqasnncrecfpqkpepaefjn', 'customer-1', 3, 1798541836.718723, '帮我开一下大门，13800000001', 0, '大门: 开门结果未确认：无法确认门锁是否动作。如果您还在门外，请发送“开门”重试，或联系门店工作人员 (400-000-0000)。
您可以改用这个通行码：请把二维码对准门口的扫码器。有效期至 20:57。', '{"language": "zh", "request": null, "door": "front", "asked_to_open": false, "asked_which_door": false, "offer": null, "may_retry": true, "door_pending": true, "buttons": [{"label": "\u5f00\u95e8", "text": "[\u5f00\u95e8: front]"}], "answered_at": 1798541852.8578064, "dialect": "json", "messages": [{"role": "assistant", "content": "{\"action\": \"tool_call\", \"name\": \"openDoor\", \"arguments\": {\"tel\": \"13800000001\"}}"}, {"role": "user", "content": "{\"action\": \"tool_result\", \"id\": \"call_7ff63f25372d5dec\", \"name\": \"openDoor\", \"result\": {\"status\": \"unknown\", \"reason\": \"no_answer\", \"message\": \"\u5927\u95e8: \u5f00\u95e8\u7ed3\u679c\u672a\u786e\u8ba4\uff1a\u65e0\u6cd5\u786e\u8ba4\u95e8\u9501\u662f\u5426\u52a8\u4f5c\u3002\u5982\u679c\u60a8\u8fd8\u5728\u95e8\u5916\uff0c\u8bf7\u53d1\u9001\u201c\u5f00\u95e8\u201d\u91cd\u8bd5\uff0c\u6216\u8054\u7cfb\u95e8\u5e97\u5de5\u4f5c\u4eba\u5458 (400-000-0000)\u3002\\n\u60a8\u53ef\u4ee5\u6539\u7528\u8fd9\u4e2a\u901a\u884c\u7801\uff1a\u8bf7\u628a\u4e8c\u7ef4\u7801\u5bf9\u51c6\u95e8\u53e3\u7684\u626b\u7801\u5668\u3002\u6709\u6548\u671f\u81f3 20:57\u3002\"}}"}, {"role": "assistant", "content": "{\"action\": \"answer\", \"text\": \"\u5927\u95e8: \u5f00\u95e8\u7ed3\u679c\u672a\u786e\u8ba4\uff1a\u65e0\u6cd5\u786e\u8ba4\u95e8\u9501\u662f\u5426\u52a8\u4f5c\u3002\u5982\u679c\u60a8\u8fd8\u5728\u95e8\u5916\uff0c\u8bf7\u53d1\u9001\u201c\u5f00\u95e8\u201d\u91cd\u8bd5\uff0c\u6216\u8054\u7cfb\u95e8\u5e97\u5de5\u4f5c\u4eba\u5458 (400-000-0000)\u3002\\n\u60a8\u53ef\u4ee5\u6539\u7528\u8fd9\u4e2a\u901a\u884c\u7801\uff1a\u8bf7\u628a\u4e8c\u7ef4\u7801\u5bf9\u51c6\u95e8\u53e3\u7684\u626b\u7801\u5668\u3002\u6709\u6548\u671f\u81f3 20:57\u3002\"}"}]}');


--
-- Name: audit_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.audit_id_seq', 38, true);


--
-- Name: alembic_version alembic_version_pkc; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);


--
-- Name: audit audit_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (id);


--
-- Name: bookings bookings_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.bookings
    ADD CONSTRAINT bookings_pkey PRIMARY KEY (id);


--
-- Name: customers customers_phone; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.customers
    ADD CONSTRAINT customers_phone UNIQUE (phone);


--
-- Name: customers customers_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.customers
    ADD CONSTRAINT customers_pkey PRIMARY KEY (id);


--
-- Name: openings openings_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.openings
    ADD CONSTRAINT openings_pkey PRIMARY KEY (command_id);


--
-- Name: openings openings_request; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.openings
    ADD CONSTRAINT openings_request UNIQUE (request);


--
-- Name: passes passes_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.passes
    ADD CONSTRAINT passes_pkey PRIMARY KEY (command_id);


--
-- Name: stores stores_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.stores
    ADD CONSTRAINT stores_pkey PRIMARY KEY (id);


--
-- Name: turns turns_in_order; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.turns
    ADD CONSTRAINT turns_in_order UNIQUE (customer, "position");


--
-- Name: turns turns_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.turns
    ADD CONSTRAINT turns_pkey PRIMARY KEY (command_id);


--
-- Name: audit_by_command; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX audit_by_command ON public.audit USING btree (command_id);


--
-- Name: audit_by_time; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX audit_by_time ON public.audit USING btree (at);


--
-- Name: bookings_by_customer; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX bookings_by_customer ON public.bookings USING btree (customer, ends_at);


--
-- Name: bookings_by_store; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX bookings_by_store ON public.bookings USING btree (store, ends_at);


--
-- Name: openings_by_customer; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX openings_by_customer ON public.openings USING btree (customer, at);


--
-- Name: openings_by_time; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX openings_by_time ON public.openings USING btree (at);


--
-- Name: passes_by_state; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX passes_by_state ON public.passes USING btree (state, valid_until);


--
-- Name: turns_by_time; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX turns_by_time ON public.turns USING btree (at);


--
-- Name: bookings bookings_customer_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.bookings
    ADD CONSTRAINT bookings_customer_fkey FOREIGN KEY (customer) REFERENCES public.customers(id);


--
-- Name: bookings bookings_store_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.bookings
    ADD CONSTRAINT bookings_store_fkey FOREIGN KEY (store) REFERENCES public.stores(id);


--
-- PostgreSQL database dump complete
--

\unrestrict fEnKhYPIfddoWNKz8QGZVAYvRzsx6uYlyhLlPMJhNE5jia9UkijNU0lnbhJC6SM

