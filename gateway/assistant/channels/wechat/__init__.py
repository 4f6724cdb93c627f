"""WeChat's official account, as a channel to the conversation. It is loaded only with `[wechat]`."""
