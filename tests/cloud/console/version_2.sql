BEGIN TRANSACTION;
CREATE TABLE api_keys (
	name TEXT NOT NULL,
	role TEXT NOT NULL,
	digest TEXT NOT NULL,
	created_at DOUBLE NOT NULL,
	PRIMARY KEY (name),
	UNIQUE (digest)
);
CREATE TABLE audit (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	at DOUBLE NOT NULL,
	caller TEXT NOT NULL,
	action TEXT NOT NULL,
	gateway TEXT,
	details JSON NOT NULL
);
INSERT INTO "audit" VALUES(1,1.79827687287349581718e+09,'(command line: root)','add_user',NULL,'{"name": "night-desk", "role": "operator"}');
INSERT INTO "audit" VALUES(2,1.79827687356290268896e+09,'night-desk (console)','sign_in',NULL,'{"address": "192.0.2.1"}');
INSERT INTO "audit" VALUES(3,1.79827687429202961923e+09,'night-desk (console)','wrong_password',NULL,'{"address": "192.0.2.66"}');
INSERT INTO "audit" VALUES(4,1.7982768749967665672e+09,'night-desk (console)','wrong_password',NULL,'{"address": "192.0.2.66"}');
INSERT INTO "audit" VALUES(5,1.79827687562495040895e+09,'night-desk (console)','wrong_password',NULL,'{"address": "192.0.2.66"}');
INSERT INTO "audit" VALUES(6,1.7982768762384846211e+09,'night-desk (console)','wrong_password',NULL,'{"address": "192.0.2.66"}');
INSERT INTO "audit" VALUES(7,1.79827687690770983688e+09,'night-desk (console)','wrong_password',NULL,'{"address": "192.0.2.66"}');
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
CREATE TABLE console_attempts (
	name_digest TEXT NOT NULL,
	address TEXT NOT NULL,
	failures INTEGER NOT NULL,
	expires_at DOUBLE NOT NULL,
	PRIMARY KEY (name_digest, address)
);
INSERT INTO "console_attempts" VALUES('','192.0.2.1',0,4.95187687289361476916e+09);
INSERT INTO "console_attempts" VALUES('6cc43bad95b52c301ed7f9cbd57e79c5d28a0626f473722e4507476a2bc97690','',5,4.95187687289361476916e+09);
INSERT INTO "console_attempts" VALUES('','192.0.2.66',5,4.95187687357115650195e+09);
INSERT INTO "console_attempts" VALUES('6cc43bad95b52c301ed7f9cbd57e79c5d28a0626f473722e4507476a2bc97690','192.0.2.66',5,4.95187687357115650195e+09);
CREATE TABLE console_sessions (
	digest TEXT NOT NULL,
	name TEXT NOT NULL,
	expires_at DOUBLE NOT NULL,
	PRIMARY KEY (digest),
	FOREIGN KEY(name) REFERENCES console_users (name) ON DELETE CASCADE
);
INSERT INTO "console_sessions" VALUES('19703fb4c6a687adf00f5d305993ac836b9c733dc311ec9623b6dfcdc58d2c46','night-desk',4.9518768735444869994e+09);
CREATE TABLE console_users (
	name TEXT NOT NULL,
	role TEXT NOT NULL,
	password_hash TEXT NOT NULL,
	created_at DOUBLE NOT NULL,
	PRIMARY KEY (name)
);
INSERT INTO "console_users" VALUES('night-desk','operator','$argon2id$v=19$m=65536,t=3,p=4$1NVflBnGw6rn8e+o6qapEw$CRrlKdQyFuT9JA7N6mWWiPYKz2Xf0BaR7DFMq1+iMPQ',1.79827687287082648272e+09);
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
CREATE TABLE fleet_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT fleet_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "fleet_version" VALUES('2');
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
CREATE TABLE service (
	instance TEXT NOT NULL,
	revision BIGINT NOT NULL,
	leader TEXT,
	lease_until DOUBLE NOT NULL,
	following BOOLEAN NOT NULL,
	PRIMARY KEY (instance)
);
INSERT INTO "service" VALUES('32c0abe9b072',0,NULL,0.0,0);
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
INSERT INTO "sqlite_sequence" VALUES('audit',7);
COMMIT;
