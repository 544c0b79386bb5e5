"""ACKRec as published (Gong et al., SIGIR 2020)."""
