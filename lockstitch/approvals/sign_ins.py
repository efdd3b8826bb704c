from lockstitch.approvals.settling import settle_sign_ins

__all__ = ["settle_sign_ins"]
