"""Quality control: is this an upright, frontal, adult chest film?"""
