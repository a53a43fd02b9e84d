def check(*args):
    pass
