BEGIN TRANSACTION;
CREATE TABLE api_keys (
	name TEXT NOT NULL,
	role TEXT NOT NULL,
	digest TEXT NOT NULL,
	created_at DOUBLE NOT NULL,
	PRIMARY KEY (name),
	UNIQUE (digest)
);
INSERT INTO "api_keys" VALUES('admin','admin','de00f382f506a5147ce0c44ef561d88dde4ded6680ba2e6eda416c3050aeb578',1.79827639648409628872e+09);
CREATE TABLE audit (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	at DOUBLE NOT NULL,
	caller TEXT NOT NULL,
	action TEXT NOT NULL,
	gateway TEXT,
	details JSON NOT NULL
);
INSERT INTO "audit" VALUES(1,1.79827639649362730975e+09,'test','add_key',NULL,'{"name": "admin", "role": "admin"}');
INSERT INTO "audit" VALUES(2,1.79827639798745393751e+09,'admin','add_gateway','store-1','{"keys": ["gateway-1"], "name": "\u5f90\u6c47\u5e97"}');
INSERT INTO "audit" VALUES(3,1.79827639819039535517e+09,'admin','open','store-1','{"door": "front", "sub": "c-1", "command_id": "49726709-545f-41cd-bf40-114838f11e15"}');
INSERT INTO "audit" VALUES(4,1.7982763983545286655e+09,'admin','grant','store-1','{"door": "front", "credential": "272a962ce1fda850ede8", "kind": "pin"}');
INSERT INTO "audit" VALUES(5,1.79827639892103028295e+09,'admin','issue_pass','store-1','{"door": "front", "credential": "1c893076283c26fa651b", "kind": "pass"}');
INSERT INTO "audit" VALUES(6,1.7982763990336647034e+09,'admin','configure','store-1','{"wish": 2, "settings": {"doors": {"front": {"pulse_s": 5}}}}');
CREATE TABLE commands (
	id TEXT NOT NULL,
	request_key TEXT,
	gateway TEXT NOT NULL,
	action TEXT NOT NULL,
	door TEXT,
	sub TEXT,
	arguments JSON NOT NULL,
	created_at DOUBLE NOT NULL,
	expires_at DOUBLE NOT NULL,
	token TEXT,
	answered_at DOUBLE,
	settle_at DOUBLE,
	PRIMARY KEY (id),
	UNIQUE (request_key)
);
INSERT INTO "commands" VALUES('49726709-545f-41cd-bf40-114838f11e15','829055fd5aa661105c8b1ed9efb7913c6d4693bd1156a99b6895491935373118','store-1','open','front','c-1','{"duration_s": null}',1.79827639815531539922e+09,1798276408.155,'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktMSIsInR5cCI6ImRvb3ItcmVzdWx0K2p3dCJ9.eyJpc3MiOiJzdG9yZS0xIiwiaWF0IjoxNzk4Mjc2Mzk4LjE5NzE0OSwiZXBvY2giOiIzNzM2YTI2YzFmYTM0NjY4YTUwYTJjOWUzNzBhNmYyNSIsInNlcSI6MSwiY29tbWFuZF9pZCI6IjQ5NzI2NzA5LTU0NWYtNDFjZC1iZjQwLTExNDgzOGYxMWUxNSIsImFjdGlvbiI6Im9wZW4iLCJkb29yIjoiZnJvbnQiLCJzdWIiOiJjLTEiLCJvdXRjb21lIjoiY29uZmlybWVkIiwiZXZpZGVuY2UiOiJsb2NrIn0.ZIjD3VUjeW8qsw5YTIPLKTLh8pl3GqsA31rbQ0cXqEdBQJYRSUxXhb6m-KuXJYZyXb91nWx3I5xAHcUPPCvXRA',1.79827639820599985125e+09,NULL);
INSERT INTO "commands" VALUES('208f1405-5401-4992-b0ab-042fbe78d7e6',NULL,'store-1','grant','front',NULL,'{"credential": "272a962ce1fda850ede8"}',1.79827639852665114401e+09,1798276408.527,'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktMSIsInR5cCI6ImRvb3ItcmVzdWx0K2p3dCJ9.eyJpc3MiOiJzdG9yZS0xIiwiaWF0IjoxNzk4Mjc2Mzk4LjY4MTI3NiwiZXBvY2giOiIzNzM2YTI2YzFmYTM0NjY4YTUwYTJjOWUzNzBhNmYyNSIsInNlcSI6MiwiY29tbWFuZF9pZCI6IjIwOGYxNDA1LTU0MDEtNDk5Mi1iMGFiLTA0MmZiZTc4ZDdlNiIsImFjdGlvbiI6ImdyYW50IiwiZG9vciI6ImZyb250IiwiY3JlZGVudGlhbCI6IjI3MmE5NjJjZTFmZGE4NTBlZGU4Iiwib3V0Y29tZSI6ImNvbmZpcm1lZCIsImV2aWRlbmNlIjoic3RvcmVkIn0.xb0_XX6U-tA11LI-rMk9VGTV1Gm54nyD7NQkXNb2Ix51TWjlI--_G5yT8kWaI5ZVXiDYTgslvxjUg756ELRyRA',1.79827639870872664452e+09,NULL);
INSERT INTO "commands" VALUES('854891a3-63c9-4b97-b126-b372e2316e4d',NULL,'store-1','configure',NULL,NULL,'{"config_version": 1}',1.79827639916302633288e+09,1798276409.163,'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktMSIsInR5cCI6ImRvb3ItcmVzdWx0K2p3dCJ9.eyJpc3MiOiJzdG9yZS0xIiwiaWF0IjoxNzk4Mjc2Mzk5LjE5NTA5OCwiZXBvY2giOiIzNzM2YTI2YzFmYTM0NjY4YTUwYTJjOWUzNzBhNmYyNSIsInNlcSI6MywiY29tbWFuZF9pZCI6Ijg1NDg5MWEzLTYzYzktNGI5Ny1iMTI2LWIzNzJlMjMxNmU0ZCIsImFjdGlvbiI6ImNvbmZpZ3VyZSIsImNvbmZpZ192ZXJzaW9uIjoxLCJvdXRjb21lIjoiY29uZmlybWVkIiwiZXZpZGVuY2UiOiJzdG9yZWQifQ.ZUaI-CchUIc0fNKhhJpC61O_ZerQ84HFs1oHNqCCp74CFNNo9O1P-P3y9ppRCDGSrpbmFgN5qq6mVGqNUz653g',1.79827639920533108707e+09,NULL);
CREATE TABLE conditions (
	gateway TEXT NOT NULL,
	name TEXT NOT NULL,
	door TEXT NOT NULL,
	source TEXT NOT NULL,
	active BOOLEAN NOT NULL,
	since DOUBLE NOT NULL,
	epoch TEXT,
	seq BIGINT NOT NULL,
	from_status BOOLEAN NOT NULL,
	covered_to BIGINT NOT NULL,
	failures INTEGER NOT NULL,
	PRIMARY KEY (gateway, name, door, source)
);
INSERT INTO "conditions" VALUES('store-1','held_open','front','',1,1.79827639939107823373e+09,'3736a26c1fa34668a50a2c9e370a6f25',4,0,0,0);
CREATE TABLE credentials (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	credential TEXT NOT NULL,
	request_key TEXT,
	gateway TEXT NOT NULL,
	door TEXT NOT NULL,
	kind TEXT NOT NULL,
	sub TEXT,
	valid_from DOUBLE,
	valid_until DOUBLE,
	hours JSON,
	uses INTEGER,
	used INTEGER NOT NULL,
	uses_sent INTEGER,
	secret TEXT,
	key_id TEXT NOT NULL,
	state TEXT NOT NULL,
	reason TEXT,
	created_at DOUBLE NOT NULL,
	changed_at DOUBLE NOT NULL,
	FOREIGN KEY(gateway) REFERENCES gateways (id) ON DELETE CASCADE,
	UNIQUE (credential),
	UNIQUE (request_key)
);
INSERT INTO "credentials" VALUES(1,'272a962ce1fda850ede8','8f30486cf9e34cf899ca2ed312e99b170728a3f6f86a7e0c9b9887051f8b22ca','store-1','front','pin',NULL,NULL,NULL,NULL,2,0,2,'gAAAAABrL4UutVlxA83cI1Q6WwBlbdZ6Ca9sojOJlb64l5Mi5_fK97iD63q0gNC-WUt4IvNVClQrpWY0Q0qHA4sY_2qHv3BLkA==','fleet-1','stored',NULL,1.79827639835446119313e+09,1.79827639872527623174e+09);
INSERT INTO "credentials" VALUES(2,'1c893076283c26fa651b','802f883154dfff731fb15925e53f1be60471401f6996394d0cc2a2a2af579ece','store-1','front','pass',NULL,NULL,1798276998.0,NULL,NULL,0,NULL,'gAAAAABrL4Uuy4FLihduoz57CK1zMi67GlZJv7Smz9HgKLhxVzbAl8B-ryRmtCty1VveY3YiFmwoXJX7nbpVeEXpGHfnR2AtqeRXHuuX_-gOcp_dPmTLegyyai1FiqSKixQ4u29yzyDf1xZTqNhqLwCQDIS3eBUCTzG2ROllpE-TheglBGQaeRWxmkVox-XDeSZX7sNSWwHiqBNzx5z-aD5zq4JsCND3LvhKij_lgmgMtPpZERJAqils1ed00FyMQMEHs9qqAle9avx2GqpPJUKfGO890nG8BLzUKuAdimZwsKtQSnTE69zLuF5ZAZSRroHIwP0yomKgAZoGii22VugZQ5YYeg_kbhgDRFYY_VnBcYrydkAkhT600wtKlTJgOLMO4xI-LAo_RtmHQyrlQ5A01tvD2bKdq3_GmoYYaCC9jQ_Ng6FJQj9wOoXWIHZA4Sz5YdnTrlUe2ljrwLKf6C5fQiMnVX1jP1EisFtNESpGV31O3SBwnOw=','fleet-1','stored',NULL,1.79827639892013764382e+09,1.79827639892013764382e+09);
CREATE TABLE deliveries (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	receiver TEXT NOT NULL,
	message_id TEXT NOT NULL,
	body TEXT NOT NULL,
	encrypted BOOLEAN NOT NULL,
	attempts INTEGER NOT NULL,
	created_at DOUBLE NOT NULL,
	due_at DOUBLE NOT NULL
);
INSERT INTO "deliveries" VALUES(5,'alert-en-3d0ca4819a8aa606','msg_1ffa663c44cf46a8a08a3170c91033b9','{"name": "held_open", "active": true, "at": 1798276399.3910782, "gateway": "store-1", "store_name": "\u5f90\u6c47\u5e97", "place": "front"}',0,0,1.79827639946157026291e+09,1.79827639946157026291e+09);
CREATE TABLE events (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	gateway TEXT NOT NULL,
	epoch TEXT NOT NULL,
	seq BIGINT NOT NULL,
	at BIGINT NOT NULL,
	received_at DOUBLE NOT NULL,
	name TEXT NOT NULL,
	outcome TEXT,
	alarm BOOLEAN NOT NULL,
	door TEXT,
	command_id TEXT,
	sub TEXT,
	credential TEXT,
	token TEXT NOT NULL
);
INSERT INTO "events" VALUES(1,'store-1','3736a26c1fa34668a50a2c9e370a6f25',1,1798276398,1798276398.2293,'open','confirmed',0,'front','49726709-545f-41cd-bf40-114838f11e15','c-1',NULL,'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktMSIsInR5cCI6ImRvb3ItcmVzdWx0K2p3dCJ9.eyJpc3MiOiJzdG9yZS0xIiwiaWF0IjoxNzk4Mjc2Mzk4LjE5NzE0OSwiZXBvY2giOiIzNzM2YTI2YzFmYTM0NjY4YTUwYTJjOWUzNzBhNmYyNSIsInNlcSI6MSwiY29tbWFuZF9pZCI6IjQ5NzI2NzA5LTU0NWYtNDFjZC1iZjQwLTExNDgzOGYxMWUxNSIsImFjdGlvbiI6Im9wZW4iLCJkb29yIjoiZnJvbnQiLCJzdWIiOiJjLTEiLCJvdXRjb21lIjoiY29uZmlybWVkIiwiZXZpZGVuY2UiOiJsb2NrIn0.ZIjD3VUjeW8qsw5YTIPLKTLh8pl3GqsA31rbQ0cXqEdBQJYRSUxXhb6m-KuXJYZyXb91nWx3I5xAHcUPPCvXRA');
INSERT INTO "events" VALUES(2,'store-1','3736a26c1fa34668a50a2c9e370a6f25',2,1798276398,1.79827639881220984461e+09,'grant','confirmed',0,'front','208f1405-5401-4992-b0ab-042fbe78d7e6',NULL,'272a962ce1fda850ede8','eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktMSIsInR5cCI6ImRvb3ItcmVzdWx0K2p3dCJ9.eyJpc3MiOiJzdG9yZS0xIiwiaWF0IjoxNzk4Mjc2Mzk4LjY4MTI3NiwiZXBvY2giOiIzNzM2YTI2YzFmYTM0NjY4YTUwYTJjOWUzNzBhNmYyNSIsInNlcSI6MiwiY29tbWFuZF9pZCI6IjIwOGYxNDA1LTU0MDEtNDk5Mi1iMGFiLTA0MmZiZTc4ZDdlNiIsImFjdGlvbiI6ImdyYW50IiwiZG9vciI6ImZyb250IiwiY3JlZGVudGlhbCI6IjI3MmE5NjJjZTFmZGE4NTBlZGU4Iiwib3V0Y29tZSI6ImNvbmZpcm1lZCIsImV2aWRlbmNlIjoic3RvcmVkIn0.xb0_XX6U-tA11LI-rMk9VGTV1Gm54nyD7NQkXNb2Ix51TWjlI--_G5yT8kWaI5ZVXiDYTgslvxjUg756ELRyRA');
INSERT INTO "events" VALUES(3,'store-1','3736a26c1fa34668a50a2c9e370a6f25',3,1798276399,1.79827639923831057548e+09,'configure','confirmed',0,NULL,'854891a3-63c9-4b97-b126-b372e2316e4d',NULL,NULL,'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktMSIsInR5cCI6ImRvb3ItcmVzdWx0K2p3dCJ9.eyJpc3MiOiJzdG9yZS0xIiwiaWF0IjoxNzk4Mjc2Mzk5LjE5NTA5OCwiZXBvY2giOiIzNzM2YTI2YzFmYTM0NjY4YTUwYTJjOWUzNzBhNmYyNSIsInNlcSI6MywiY29tbWFuZF9pZCI6Ijg1NDg5MWEzLTYzYzktNGI5Ny1iMTI2LWIzNzJlMjMxNmU0ZCIsImFjdGlvbiI6ImNvbmZpZ3VyZSIsImNvbmZpZ192ZXJzaW9uIjoxLCJvdXRjb21lIjoiY29uZmlybWVkIiwiZXZpZGVuY2UiOiJzdG9yZWQifQ.ZUaI-CchUIc0fNKhhJpC61O_ZerQ84HFs1oHNqCCp74CFNNo9O1P-P3y9ppRCDGSrpbmFgN5qq6mVGqNUz653g');
INSERT INTO "events" VALUES(4,'store-1','3736a26c1fa34668a50a2c9e370a6f25',4,1798276399,1.79827639943065881733e+09,'held_open',NULL,1,'front',NULL,NULL,NULL,'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktMSIsInR5cCI6ImRvb3ItZXZlbnQrand0In0.eyJpc3MiOiJzdG9yZS0xIiwiaWF0IjoxNzk4Mjc2Mzk5LjM5MTA3ODIsImVwb2NoIjoiMzczNmEyNmMxZmEzNDY2OGE1MGEyYzllMzcwYTZmMjUiLCJzZXEiOjQsImV2ZW50IjoiaGVsZF9vcGVuIiwiYWN0aXZlIjp0cnVlLCJkb29yIjoiZnJvbnQifQ.gDxVPhaZVO-ImS2dW_uVAuMhlqNDVQlWtzAqUokQcKrAMS-BHk5IvW74dqVcHkcwAywVc5setrgYVgjEoAS5ZQ');
CREATE TABLE fleet_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT fleet_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "fleet_version" VALUES('1');
CREATE TABLE gateways (
	id TEXT NOT NULL,
	name TEXT,
	enrolment JSON NOT NULL,
	revision BIGINT NOT NULL,
	added_at DOUBLE NOT NULL,
	online BOOLEAN NOT NULL,
	last_seen DOUBLE,
	alert_at DOUBLE,
	status JSON,
	has_alarm BOOLEAN NOT NULL,
	in_lockdown BOOLEAN NOT NULL,
	epoch TEXT,
	seq BIGINT NOT NULL,
	first_seq BIGINT NOT NULL,
	complete_to BIGINT NOT NULL,
	fill_at DOUBLE,
	PRIMARY KEY (id)
);
INSERT INTO "gateways" VALUES('store-1','徐汇店','{"gateway": "store-1", "doors": ["front"], "keys": [{"kty": "EC", "crv": "P-256", "x": "vwf2ZBq5klr8ZE1aNiTtozj-0gnKwgftnMMDq7us7so", "y": "LdCN13gGkV_EZkXKN8k76KOzRv3qwK6BGztiHvlKU30", "kid": "gateway-1"}]}',1,1.79827639795652222632e+09,1,1.79827639941734170915e+09,NULL,'{"iss": "store-1", "iat": 1798276399.3944511, "online": true, "version": "1.0", "clock_trusted": true, "features": ["configure", "grant", "inspect", "pass", "revoke", "set_schedule"], "epoch": "3736a26c1fa34668a50a2c9e370a6f25", "seq": 4, "doors": {"front": {"lock": "locked", "contact": "closed", "mode": "normal", "alarms": ["held_open"]}}, "alarms": [], "config_version": 1}',1,0,'3736a26c1fa34668a50a2c9e370a6f25',4,0,4,NULL);
CREATE TABLE service (
	instance TEXT NOT NULL,
	revision BIGINT NOT NULL,
	leader TEXT,
	lease_until DOUBLE NOT NULL,
	following BOOLEAN NOT NULL,
	PRIMARY KEY (instance)
);
INSERT INTO "service" VALUES('724d87756dde',1,'05df81da6f9b42adae2d92668ddf06ed',0.0,0);
CREATE TABLE wishes (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	gateway TEXT NOT NULL,
	action TEXT NOT NULL,
	door TEXT,
	credential TEXT,
	content JSON NOT NULL,
	version BIGINT,
	state TEXT NOT NULL,
	reason TEXT,
	detail TEXT,
	caller TEXT NOT NULL,
	key_id TEXT,
	command_id TEXT,
	must_repeat BOOLEAN NOT NULL,
	attempts INTEGER NOT NULL,
	due_at DOUBLE,
	created_at DOUBLE NOT NULL,
	changed_at DOUBLE NOT NULL,
	FOREIGN KEY(gateway) REFERENCES gateways (id) ON DELETE CASCADE
);
INSERT INTO "wishes" VALUES(1,'store-1','grant','front','272a962ce1fda850ede8','{}',NULL,'stored',NULL,NULL,'admin','fleet-1','208f1405-5401-4992-b0ab-042fbe78d7e6',0,1,NULL,1.79827639836643242833e+09,1.79827639872527623174e+09);
INSERT INTO "wishes" VALUES(2,'store-1','configure',NULL,NULL,'{"settings": {"doors": {"front": {"pulse_s": 5}}}}',1,'stored',NULL,NULL,'admin','fleet-1','854891a3-63c9-4b97-b126-b372e2316e4d',0,1,NULL,1798276399.0091,1.79827639928112936024e+09);
CREATE INDEX ix_audit_at ON audit (at);
CREATE INDEX ix_audit_gateway ON audit (gateway);
CREATE INDEX ix_conditions_active ON conditions (active);
CREATE INDEX deliveries_due ON deliveries (receiver, due_at);
CREATE INDEX events_of_a_store ON events (gateway, id);
CREATE UNIQUE INDEX events_once ON events (gateway, epoch, seq);
CREATE INDEX ix_events_command_id ON events (command_id);
CREATE INDEX ix_events_received_at ON events (received_at);
CREATE INDEX gateways_behind ON gateways (id) WHERE seq > complete_to;
CREATE INDEX ix_gateways_alert_at ON gateways (alert_at);
CREATE INDEX ix_gateways_revision ON gateways (revision);
CREATE INDEX commands_to_settle ON commands (settle_at, gateway);
CREATE INDEX ix_commands_created_at ON commands (created_at);
CREATE INDEX credentials_of_a_store ON credentials (gateway, id);
CREATE INDEX ix_wishes_due_at ON wishes (due_at);
CREATE INDEX wishes_of_a_store ON wishes (gateway, state, action);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('audit',6);
INSERT INTO "sqlite_sequence" VALUES('events',4);
INSERT INTO "sqlite_sequence" VALUES('deliveries',5);
INSERT INTO "sqlite_sequence" VALUES('credentials',2);
INSERT INTO "sqlite_sequence" VALUES('wishes',2);
COMMIT;
