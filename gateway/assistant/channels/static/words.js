// What the page says by itself, in the phone's language. All other text comes from the server.
const WORDS = {
  en: {
    placeholder: "Type a message",
    send: "Send",
    open: { label: "Open the door", text: "[Open the door]" },
    retry: "Try again",
    signIn: "Sign in",
    signInAgain: "Please sign in again.",
    offline: "The assistant cannot be reached. Check your connection.",
    lost: "No reply came, so nothing is confirmed. Try the door. If it is locked, tap “Try again”: " +
      "one message never opens it twice.",
    notSent: "This message did not reach the assistant.",
    tooLong: "That message is too long.",
    pass: "Your pass, as a QR code",
    holdPass: "Hold this code in front of the scanner.",
    passEnded: "This pass is no longer valid.",
    relocked: (time) => `The door was unlocked at ${time}, and has probably locked again. To go in, tap the button.`,
  },
  zh: {
    placeholder: "输入消息",
    send: "发送",
    open: { label: "开门", text: "[开门]" },
    retry: "重试",
    signIn: "登录",
    signInAgain: "请重新登录。",
    offline: "暂时连不上助手，请检查网络。",
    lost: "没有收到回复，结果未确认。请先试着推门；如果推不开，请点“重试”，同一条消息不会重复开门。",
    notSent: "这条消息没有送达。",
    tooLong: "消息太长了。",
    pass: "您的通行二维码",
    holdPass: "请把二维码对准门口的扫码器。",
    passEnded: "这个通行码已失效。",
    relocked: (time) => `门已于 ${time} 打开，现在可能已重新上锁。需要进门请点击按钮。`,
  },
};

export const language = navigator.language.startsWith("zh") ? "zh" : "en";
export const words = WORDS[language];
