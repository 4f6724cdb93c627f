// What the service or a store says of a mistaken value, and how to say it to a person: a pattern, then English
// and Chinese, in which {1} is the pattern's first group.

export const MISTAKES = [
  [/is missing|must not be empty/, "Fill this in.", "请填写这一项。"],
  [
    /character that is not allowed/,
    "It is too long, or has a character that is not allowed.",
    "内容过长，或含有不允许的字符。",
  ],
  [/at most (\d+) characters/, "Use at most {1} characters.", "最多 {1} 个字符。"],
  [
    /at most \d+ bytes|too long for a QR|at most [\d,]+ (values|items)/,
    "It is too long. Shorten it.",
    "内容过长，请缩短。",
  ],
  [
    /(?:be|use) at least ([\d.]+)|greater than or equal to ([\d.]+)/,
    "Use at least {1}{2}.",
    "不能小于 {1}{2}。",
  ],
  [
    /be at most ([\d.]+)|less than or equal to ([\d.]+)|max_pulse_s of ([\d.]+)/,
    "Use at most {1}{2}{3}.",
    "不能大于 {1}{2}{3}。",
  ],
  [/(?:more|greater) than ([\d.]+)/, "Use more than {1}.", "必须大于 {1}。"],
  [/7 to 15 digits/, "Use 7 to 15 digits.", "请填写 7 到 15 位数字。"],
  [/whole number|valid integer/, "Use a whole number.", "请填写整数。"],
  [
    /no commas between thousands/,
    "Leave out the commas between thousands. Write a facility and a number as 66,00417.",
    "卡号不要加千位逗号。区域码加卡号请写成 66,00417 这样的格式。",
  ],
  [
    /a card (must|needs)/,
    "Write the card as one number with no spaces, or as a facility and a number, such as 66,20417.",
    "卡号请写成一个不含空格的数字，或写成“区域码,卡号”，例如 66,20417。",
  ],
  [
    /a pass may end .* at most (\d+) days after it starts/,
    "A pass can last at most {1} days. For longer, issue a PIN.",
    "通行码最长有效 {1} 天。需要更久请发放开门密码。",
  ],
  [
    /at most (\d+) days after its issue/,
    "A pass must end within {1} days from now.",
    "通行码必须在 {1} 天内结束。",
  ],
  [
    /time_zone/,
    "Choose a time zone from the list, such as Asia/Shanghai.",
    "请从列表中选择时区，例如 Asia/Shanghai。",
  ],
  [
    /starts and ends at the same time/,
    "Hours cannot begin and end at the same time. A whole day is 00:00 to 00:00.",
    "开始和结束时间不能相同。全天请填 00:00 到 00:00。",
  ],
  [
    /continuous_duty/,
    "This lock is not set up for long releases (continuous_duty). Ask the installer.",
    "这把锁没有设置为可长时间通电（continuous_duty），请联系安装人员。",
  ],
  [/no door_contact/, "This door has no contact that could notice it.", "这扇门没有门磁，无法检测。"],
  [
    /too short for the lock to travel/,
    "The release would be too short for the lock to move.",
    "开锁时间太短，锁来不及动作。",
  ],
  [
    /can time only (\S+) to (\S+) s in steps of (\S+) s/,
    "The board can time only {1} to {2} s, in steps of {3} s.",
    "继电器板只支持 {1} 到 {2} 秒，步长 {3} 秒。",
  ],
  [
    /\b(keys?|kid|JWK)\b/,
    "A key in the record is missing or damaged. Print the record again in the store.",
    "登记信息中的密钥缺失或已损坏，请在门店重新生成。",
  ],
];
