"""SASRec (Kang and McAuley 2018): causal self-attention over the latest videos and clicks."""
